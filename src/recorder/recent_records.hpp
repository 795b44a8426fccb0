// The last few thousand records that a follower gave. A fast writer overwrites a match in its ring
// before the ring can be read again, so the match and what led up to it are saved from here.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "buffer/follower.hpp"
#include "model/kept_record.hpp"
#include "model/stacks.hpp"

namespace lookback::recorder {

class RecentRecords {
 public:
  // `cursor` is the follower's, just after it gave the record.
  void add(const Record& record, const buffer::Cursor& cursor) {
    Half& half = halves_[1];
    if (half.count == half.slots.size()) half.slots.emplace_back();
    Slot& slot = half.slots[half.count++];
    if (slot.bytes() > kLargestReused) slot = {};
    slot.record.assign(record);
    slot.stack = slot.room.copy(record.stack);
    half.bytes += slot.bytes();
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
      for (const Slot& slot : std::span(half.slots).first(half.count))
        records.emplace_back(slot.record.view()).stack = slot.stack;
    }
    return records;
  }

 private:
  // Of each half.
  static constexpr std::size_t kMostRecords = 8192;
  static constexpr std::size_t kMostBytes = std::size_t{4} << 20;
  static constexpr std::size_t kLargestReused = 1024;

  struct Slot {
    [[nodiscard]] std::size_t bytes() const { return record.payload_size() + room.bytes(); }

    model::KeptRecord record;
    model::PassingStack room;
    const Stack* stack = nullptr;  // in `room`
  };
  struct Half {
    std::vector<Slot> slots;
    std::size_t count = 0;
    std::size_t bytes = 0;
    buffer::Cursor start;
  };

  std::array<Half, 2> halves_;  // the older one first
};

}  // namespace lookback::recorder
