// What a process's buffers hold at one moment, as a Source.
#pragma once

#include <memory>
#include <optional>

#include "capture/lane_merge.hpp"

namespace lookback::capture {

class History final : public Source {
 public:
  // Pauses no writer, and takes nothing from other readers.
  explicit History(const Buffers& buffers);
  ~History() override;

  // The same records once more, whatever was written since. Not after extent().
  [[nodiscard]] std::unique_ptr<History> again() const;

  const Record* next() override;
  [[nodiscard]] std::vector<std::string> damage() const override { return merge_.damage(); }
  std::optional<Extent> extent() override;

  // Reads whatever is left, and says where the buffer at `index` has then been read to.
  std::vector<LanePosition> end_positions(std::size_t index, AtUnfinished at = AtUnfinished::stay);

 private:
  class Sorted;

  History(const LaneMerge& unread, bool needs_sorting);

  LaneMerge merge_;
  std::unique_ptr<LaneMerge> unread_;  // for extent()
  std::optional<Extent> extent_;
  std::unique_ptr<Sorted> sorted_;  // only if callers gave times of their own
};

}  // namespace lookback::capture
