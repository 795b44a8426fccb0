// Turns one lane's pieces into records, and the gaps between them into losses.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lookback/reader.hpp>

#include "buffer/blocks.hpp"
#include "buffer/buffer.hpp"
#include "buffer/code_names.hpp"
#include "buffer/evidence.hpp"
#include "buffer/loss_counters.hpp"
#include "buffer/types.hpp"
#include "model/builtin.hpp"
#include "model/run.hpp"

namespace lookback::buffer {

// What the lanes of one buffer share.
struct Provenance {
  // Of a buffer, whose times are shown with `offset` added.
  // See CodeNames for `stacks`.
  Provenance(Buffer& buffer, ring::Nanos offset, model::StackPool* stacks = nullptr);
  Provenance(TypeTable::Fetch fetch, std::function<void(std::string_view)> report_damage);

  void add_suspend(const Suspend& suspend);
  [[nodiscard]] Time date_of(ring::Nanos time) const;

  std::uint32_t pid = 0;
  std::string process;
  std::vector<std::string> channels;
  ring::Nanos created{};
  ring::Nanos epoch_offset{};
  std::vector<Suspend> suspends;
  ring::Nanos awake_since = ring::Nanos::min();  // no suspend came after this
  TypeTable types;
  CodeNames code;
  std::function<void(std::string_view)> report;
};

// How many of its writer's records a decoded one accounts for.
inline std::uint64_t written_records_in(const Record& record) {
  if (record.type->kind == Kind::lost) return loss_of(record).count;
  return is_derived(record) ? 0 : 1;
}

class LaneDecoder {
 public:
  LaneDecoder(Provenance& provenance, std::uint32_t channel, std::uint32_t lane);
  LaneDecoder(const LaneDecoder&) = delete;
  LaneDecoder& operator=(const LaneDecoder&) = delete;

  // For the late records of `other`'s lane, whose threads gave their names there.
  void share_names_with(const LaneDecoder& other) { names_ = other.names_; }

  // The piece's bytes must last until next() gives null.
  void start(const Piece& piece);
  const Record* next();

  // Gives the sink all that next() would, in runs where it can.
  void write_all(Sink& sink);

  // When the record from next() was written. Its time differs if the caller gave its own.
  [[nodiscard]] ring::Nanos written_at() const { return written_at_; }
  [[nodiscard]] LanePosition position() const;

 private:
  using Names = std::unordered_map<std::uint32_t, std::string>;

  struct OwnedLoss {
    OwnedLoss(Origin from, Time time, const Loss& loss, std::optional<std::uint64_t> seq,
              ring::Nanos when)
        : origin(std::move(from)), record(&origin, time, loss, seq), at(when) {}
    Origin origin;
    model::LossRecord record;
    ring::Nanos at;
  };

  // Records that are missing in front of the next one.
  struct Gap {
    std::uint64_t position = 0;  // stored + dropped, where it starts
    std::uint64_t stored = 0;
    std::uint64_t dropped = 0;
    ring::Opening drops{};
  };

  [[nodiscard]] bool is_shared() const { return lane_ < ring::kSharedLanes; }
  [[nodiscard]] Time time_of(ring::Nanos time) const;
  void start_records(const Piece& piece);
  void apply(const LossCounters& books);
  void widen_gap(std::uint64_t stored, const ring::Opening& drops);
  void close_gap(const ring::Owner& owner, ring::Nanos until, std::string_view cause = {});
  void add_loss(const ring::Owner& owner, std::uint64_t position, std::uint64_t count,
                std::string_view cause, ring::Nanos since, ring::Nanos until);
  const Record* next_slowly();
  model::Run take_run(std::span<model::Run::Item> room);
  bool take_own();
  bool take_shared();
  ring::Nanos time_after(ring::Nanos last, ring::Nanos time, ring::TypeId type);
  bool build(ring::Nanos time);
  bool build_unusual();
  bool rewrite(const StoredType& stored);
  std::optional<std::size_t> measure(ring::TypeId type, ring::Bytes bytes);
  std::size_t measure_whole(ring::TypeId type, ring::Bytes bytes);
  void give_up();

  Provenance* provenance_;
  std::uint32_t channel_;
  std::uint32_t lane_;

  ring::Untrusted bytes_;
  std::uint64_t piece_seq_ = 0;  // of the sub-buffer being read
  std::uint64_t piece_end_ = 0;  // the offset at which its next piece must start; 0 if none may
  std::uint64_t seq_ = 0;        // of the next record in it
  bool is_late_ = false;
  ring::Setting setting_;
  ring::Decoded decoded_{};
  std::shared_ptr<Names> names_ = std::make_shared<Names>();  // shared lanes

  std::uint64_t stored_ = 0;  // accounted for
  std::uint64_t dropped_ = 0;
  Gap gap_;
  bool has_gap_ = false;
  bool gap_is_damage_ = false;
  ring::Nanos last_time_;
  ring::Nanos drops_told_until_{};

  std::deque<OwnedLoss> losses_;
  bool front_loss_was_given_ = false;
  bool holds_record_ = false;  // it follows `losses_`
  Origin origin_;
  Record record_;
  std::vector<std::byte> context_;
  model::PassingStack stack_;
  BlockDecoder blocks_;
  EvidenceDecoder evidence_;
  ring::Nanos written_at_{};
};

}  // namespace lookback::buffer
