// The last few thousand records that a follower gave. A fast writer overwrites a match in its ring
// before the ring can be read again, so the match and what led up to it are saved from here.
#pragma once

#include <array>
#include <vector>

#include "buffer/follower.hpp"
#include "model/kept_record.hpp"

namespace lookback::recorder {

class RecentRecords {
 public:
  // `cursor` is the follower's, just after it gave the record.
  void add(const Record& record, const buffer::Cursor& cursor) {
    Half& half = halves_[1];
    if (half.count == half.slots.size()) half.slots.emplace_back();
    model::KeptRecord& slot = half.slots[half.count++];
    if (slot.payload_size() > kLargestReused) slot = {};
    slot.assign(record);
    half.bytes += slot.payload_size();
    if (half.count < kMostRecords && half.bytes < kMostBytes) return;
    std::swap(halves_[0], half);
    half.count = half.bytes = 0;
    half.start = cursor;
  }

  // The place just before the oldest record.
  [[nodiscard]] const buffer::Cursor& start() const { return halves_[0].start; }

  // Oldest first. They last until the next add().
  [[nodiscard]] std::vector<Record> all() const {
    std::vector<Record> records;
    for (const Half& half : halves_) {
      for (std::size_t at = 0; at < half.count; ++at) records.push_back(half.slots[at].view());
    }
    return records;
  }

 private:
  // Of each half.
  static constexpr std::size_t kMostRecords = 8192;
  static constexpr std::size_t kMostBytes = std::size_t{4} << 20;
  static constexpr std::size_t kLargestReused = 1024;

  struct Half {
    std::vector<model::KeptRecord> slots;
    std::size_t count = 0;
    std::size_t bytes = 0;
    buffer::Cursor start;
  };

  std::array<Half, 2> halves_;  // the older one first
};

}  // namespace lookback::recorder
