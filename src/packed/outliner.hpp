// Makes a packed file's outline, which lets a reader pass over blocks and still know every span,
// wait and scheduling state that reaches the time that it reads.
//
// Time is cut into slices of about one block. The outline has copies of those records of a slice
// that bear on any other, and of its slowest span of each name. A reader takes each slice either
// whole or from the outline. So the outline must have both edges of a span or neither.
//
// Writers' records arrive out of order, so a slice is held back for a while before it is outlined.
// What comes later still is copied without a judgement. If it could have changed one, its time is
// "unsettled", and is always read whole.
#pragma once

#include <deque>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "packed/block_encoder.hpp"
#include "stream/open_spans.hpp"

namespace lookback::packed {

// Whether it takes the records of other tracks to know if the outline needs one of this type.
bool must_be_judged_in_order(const EventType& type);

class Outliner {
 public:
  explicit Outliner(std::size_t slice_records) : slice_records_(slice_records) {}

  // Each block, in the order of the file.
  void add(const BlockEncoder& block, const Summary::Times& times);
  // After the last.
  void finish();

  // Whether there is enough to write. The section must follow all blocks that were added.
  [[nodiscard]] bool is_due() const;
  Section take();

 private:
  struct Held {
    const Record* record;
    std::size_t partner = SIZE_MAX;  // the place of its span's other edge, if that is in the slice
    bool is_needed = false;
  };
  struct Slice {
    std::vector<Held> held;
    std::vector<std::shared_ptr<const Sifted>> owners;
    std::size_t weight = 0;
  };
  struct LockWait {
    std::uint64_t address;
    Time from;
  };

  void hold(const Record& record, const std::shared_ptr<const Sifted>& owner);
  void take_late(const Record& record);
  void cut();
  void close_slice();
  void pair_edges(std::vector<Held>& held);
  void choose_by_thread(std::vector<Held>& held);
  void choose_lock_records(std::vector<Held>& held) const;

  std::size_t slice_records_;
  Time latest_ = Time::min();
  std::size_t uncut_weight_ = 0;
  std::vector<Time> cuts_;
  std::size_t closed_ = 0;     // of cuts_
  std::deque<Slice> open_{1};  // one for each later cut, and one more
  std::size_t held_weight_ = 0;

  std::unordered_map<std::uint64_t, LockWait> lock_waits_;  // the open ones, by ordinal
  bool has_abandoned_ = false;
  stream::OpenSpans spans_{stream::OpenSpans::Keep::times,
                           [this](const stream::OpenSpan& span) {
                             lock_waits_.erase(span.ordinal);
                             has_abandoned_ = true;
                           },
                           std::size_t{1} << 16};
  std::set<std::pair<std::uint64_t, const EventType*>> seen_;  // threads, and their types
  Time last_id_left_out_ = Time::min();
  Time last_lock_left_out_ = Time::min();

  BlockEncoder outline_;
  OutlineSummary summary_;
  bool is_finished_ = false;
};

}  // namespace lookback::packed
