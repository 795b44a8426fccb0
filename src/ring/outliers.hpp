// Outlier cells keep the records of slow spans and of errors after the ring has overwritten them.
//
// A cell holds fragments. Each is a run of records that was copied out of a sub-buffer, and looks
// like a small sub-buffer itself. It has its lane and the number of its first record, so a reader
// puts it back into the gap that the reuse left, and counts only the rest as overwritten.
//
//   Cell x count | the cells' bytes:  Fragment | Opening | records | Fragment | ...
//
// A writer takes a cell by making its version odd, and publishes it by making it even again. So a
// writer that is stopped or killed costs that one cell, and nobody waits for it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "ring/bytes.hpp"
#include "ring/sanitizer.hpp"
#include "ring/thread_slots.hpp"

namespace lookback::ring {

inline constexpr std::uint32_t kCellSize = 32 * kKiB;
inline constexpr std::uint32_t kMinCells = 32;
inline constexpr std::uint32_t kMaxCells = 1024;

struct Fragment {
  std::uint64_t first_seq;
  std::uint32_t size;  // of what follows, which is then padded to 8 bytes
  std::uint16_t lane;
  std::uint8_t channel;
  std::uint8_t reserved;
};

struct Outlier {
  enum class Of : std::uint8_t { nothing, span, error, open_span };

  Nanos from;
  Nanos until;
  std::uint32_t tid;  // that ended the span, or that is in it
  TypeId type;
  Of of;
  std::uint8_t is_cut;  // some of its records or of its evidence had no room
  ThreadName thread;
};

struct Cell {
  Word32 version;  // odd while it changes
  Word32 beaten;   // by how many later outliers of its type that were at least as slow
  std::uint32_t size;
  std::uint32_t backed;
  std::uint64_t checksum;
  Outlier outlier;
};

static_assert(sizeof(Fragment) == 16 && sizeof(Outlier) == 40 && sizeof(Cell) == 64);

// Half as much again as the default channel may go to outliers.
constexpr std::uint32_t cells_for(std::uint64_t channel_size) noexcept {
  return static_cast<std::uint32_t>(
      std::clamp<std::uint64_t>(channel_size / 2 / kCellSize, kMinCells, kMaxCells));
}

constexpr std::uint64_t cell_table_size(std::uint64_t count) noexcept {
  return round_up(count * sizeof(Cell), kMinSubBufferSize);
}

constexpr std::uint64_t cells_size(std::uint64_t count) noexcept {
  return round_up(cell_table_size(count) + count * kCellSize, kLargestPage);
}

// A view of a buffer's cells and thread slots. A zero-filled one has none.
class ProfileArea {
 public:
  void attach(const Profile& profile, Mapper mapper) noexcept {
    mapper_ = mapper;
    const std::uint32_t count = profile.cell_count;
    cells_offset_ = profile.cells_offset;
    later_offset_ = profile.later_slots_offset;
    if (count == 0 || count > kMaxCells || !is_sound(cells_offset_) || !is_sound(later_offset_))
      return;
    start_ = mapper.map(mapper.owner, cells_offset_,
                        cells_size(count) + kFirstThreadSlots * sizeof(ThreadSlot));
    count_ = start_ != nullptr ? count : 0;
  }

  [[nodiscard]] std::uint32_t cell_count() const noexcept { return count_; }
  [[nodiscard]] Cell& cell(std::uint32_t index) const noexcept {
    return reinterpret_cast<Cell*>(start_)[index];
  }
  [[nodiscard]] std::byte* bytes_of(std::uint32_t index) const noexcept {
    return start_ + cell_table_size(count_) + std::uint64_t{index} * kCellSize;
  }

  // Where the cells' memory at `address` is in the file.
  [[nodiscard]] std::uint64_t offset_of(const void* address) const noexcept {
    return cells_offset_ +
           static_cast<std::uint64_t>(static_cast<const std::byte*>(address) - start_);
  }
  [[nodiscard]] std::uint64_t offset_of_slot(std::uint32_t index) const noexcept {
    return index < kFirstThreadSlots
               ? cells_offset_ + cells_size(count_) + index * sizeof(ThreadSlot)
               : later_offset_ + (index - kFirstThreadSlots) * sizeof(ThreadSlot);
  }

  // Later slots are mapped in groups, each as large as all before it. Null if that fails.
  ThreadSlot* slot(std::uint32_t index) noexcept {
    if (count_ == 0 || index >= kMaxThreadSlots) return nullptr;
    if (index < kFirstThreadSlots)
      return reinterpret_cast<ThreadSlot*>(start_ + cells_size(count_)) + index;
    const std::uint32_t first = std::bit_floor(index);
    std::atomic<std::byte*>& group = groups_[std::bit_width(index)];
    if (std::byte* none = nullptr; group.load() == nullptr) {
      group.compare_exchange_strong(
          none, mapper_.map(mapper_.owner, offset_of_slot(first), first * sizeof(ThreadSlot)));
    }
    auto* const slots = reinterpret_cast<ThreadSlot*>(group.load());
    return slots != nullptr ? slots + (index - first) : nullptr;
  }

  // Takes a cell that still has the version that the caller saw. Pairs with: read() [version].
  [[nodiscard]] bool take(std::uint32_t index, std::uint32_t version) const noexcept {
    if (version % 2 != 0 || !cell(index).version.compare_exchange_strong(version, version + 1))
      return false;
    LOOKBACK_TEST_POINT("cell.taken");
    return true;
  }

  // Pairs with: read() [version].
  void publish(std::uint32_t index, const Outlier& outlier, std::uint32_t size) const noexcept {
    [[maybe_unused]] const Speculation readers_check_the_version;
    Cell& taken = cell(index);
    taken.outlier = outlier;
    taken.size = size;
    taken.checksum = checksum_of(outlier, {bytes_of(index), size});
    taken.beaten.store(0, std::memory_order_relaxed);
    LOOKBACK_TEST_POINT("cell.filled");
    taken.version.fetch_add(1);
  }

  enum class Found : std::uint8_t { nothing, outlier, damage };

  // Copies a cell and its bytes to private memory, where `bytes` has room for kCellSize.
  Found read(std::uint32_t index, Cell& copy, std::byte* bytes) const noexcept {
    [[maybe_unused]] const Speculation checked_below;
    const std::uint32_t version = cell(index).version.load();
    if (version == 0 || version % 2 != 0) return Found::nothing;
    std::memcpy(static_cast<void*>(&copy), &cell(index), sizeof copy);
    copy.size = std::min(copy.size, kCellSize);
    std::memcpy(bytes, bytes_of(index), copy.size);
    LOOKBACK_TEST_POINT("cell.copied");
#if !defined(__SANITIZE_THREAD__)
    std::atomic_thread_fence(std::memory_order_acquire);
#endif
    if (cell(index).version.load() != version) return Found::nothing;
    if (copy.checksum != checksum_of(copy.outlier, {bytes, copy.size})) return Found::damage;
    return copy.outlier.of != Outlier::Of::nothing ? Found::outlier : Found::nothing;
  }

 private:
  static bool is_sound(std::uint64_t offset) noexcept {
    return offset >= kChannelsOffset && offset % kLargestPage == 0 && offset >> 56 == 0;
  }

  static std::uint64_t checksum_of(const Outlier& outlier, Bytes bytes) noexcept {
    return checksum(bytes, checksum(std::as_bytes(std::span(&outlier, 1)), kMagic));
  }

  std::byte* start_;
  std::uint32_t count_;
  std::uint64_t cells_offset_;
  std::uint64_t later_offset_;
  Mapper mapper_;
  std::atomic<std::byte*> groups_[std::bit_width(kMaxThreadSlots)];
};

}  // namespace lookback::ring
