// What a process's buffers hold at one moment, as a Source.
//
// Most records come from the lanes, in the order in which they were written. A few belong at a time
// when nothing was written: the begins of waits, and the notes on outliers. Those are gathered
// first, and merged in.
#pragma once

#include <memory>
#include <optional>

#include "buffer/lane_merge.hpp"
#include "model/kept_record.hpp"
#include "stream/batch.hpp"

namespace lookback::buffer {

class History final : public stream::BatchSource {
 public:
  // Pauses no writer, and takes nothing from other readers.
  explicit History(const Buffers& buffers, model::StackPool& stacks = model::lasting_stacks());
  ~History() override;

  // The same records once more, whatever was written since. Not after extent().
  [[nodiscard]] std::unique_ptr<History> again() const;

  stream::Batch next_batch() override;
  [[nodiscard]] stream::Fates fates() const override { return fates_; }
  [[nodiscard]] std::vector<std::string> damage() const override { return merge_.damage(); }
  std::optional<Extent> extent() override;

  // Reads whatever is left, and says where the buffer at `index` has then been read to.
  std::vector<LanePosition> end_positions(std::size_t index, AtUnfinished at = AtUnfinished::stay);

 private:
  class Sorted;

  using Inserts = std::vector<model::KeptRecord>;  // in time order

  History(const LaneMerge& unread, const History& like);
  [[nodiscard]] Inserts recorded_wait_begins() const;
  const Record* next_written();

  LaneMerge merge_;
  std::unique_ptr<LaneMerge> unread_;  // for extent()
  stream::Fates fates_;
  std::shared_ptr<const Inserts> inserts_;
  std::size_t inserts_taken_ = 0;
  const Record* held_ = nullptr;  // written, and after the latest insert
  Record record_;
  std::optional<Extent> extent_;
  std::unique_ptr<Sorted> sorted_;  // only if callers gave times of their own
};

}  // namespace lookback::buffer
