// Views of a mapped buffer file, for writers and readers alike.
//
// Anything in the file may be damaged, and another process may resize a channel at any time. So a
// Ring checks the channel's geometry once and keeps its own copy, and nothing stored in the file
// can then lead it outside the mapping. A channel grows by extents, each of which doubles its
// number of sub-buffers. A Ring maps an extent when it is first needed and keeps earlier mappings,
// so a pointer into a sub-buffer stays valid.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "ring/layout.hpp"
#include "ring/system.hpp"

namespace lookback::ring {

constexpr std::uint64_t descriptors_size(std::uint64_t count) noexcept {
  return round_up(count * sizeof(Descriptor), kMinSubBufferSize);
}

constexpr std::uint64_t extent_size(std::uint64_t count, std::uint64_t sub_buffer_size) noexcept {
  return descriptors_size(count) + count * sub_buffer_size;
}

constexpr std::uint64_t rescue_table_size(std::uint64_t slots) noexcept {
  return round_up(slots * sizeof(Word64), kMinSubBufferSize);
}

constexpr std::uint64_t rescue_size(std::uint64_t slots) noexcept {
  return rescue_table_size(slots) + slots * kRescueSlotSize;
}

// `map` returns the address of `size` bytes at an offset in the file, or null. Addresses that it
// returned earlier stay valid.
struct Mapper {
  std::byte* (*map)(void* owner, std::uint64_t offset, std::uint64_t size);
  void* owner;
};

struct SubBuffer {
  Descriptor* descriptor;
  std::byte* data;
  std::uint32_t index;
};

// A view of one channel. A zero-filled Ring is valid, and ready for attach().
class Ring {
 public:
  // Returns false if the channel's geometry is unsound.
  [[nodiscard]] bool attach(Header& header, std::uint32_t index, Mapper mapper,
                            Link* parent) noexcept {
    header_ = &header;
    channel_ = &header.channels[index];
    mapper_ = mapper;
    parent_ = parent;
    nonce_ = header.identity.nonce;
    sub_buffer_size_ = channel_->sub_buffer_size;
    first_count_ = channel_->first_count;
    rescue_slots_ = std::bit_floor(std::min(channel_->rescue_slots, kMaxRescueSlots));
    if (sub_buffer_size_ < kMinSubBufferSize || sub_buffer_size_ > kMaxSubBufferSize ||
        sub_buffer_size_ % kMinSubBufferSize != 0 || first_count_ < kMinSubBuffers ||
        first_count_ > kMaxSubBuffers) {
      return false;
    }
    lanes_ = reinterpret_cast<Lane*>(locate(channel_->lanes_offset, kLanes * sizeof(Lane)));
    return lanes_ != nullptr && reach(first_count_) == first_count_;
  }

  [[nodiscard]] Channel& channel() const noexcept { return *channel_; }
  [[nodiscard]] Lane& lane(std::uint32_t index) const noexcept { return lanes_[index]; }
  [[nodiscard]] std::uint32_t sub_buffer_size() const noexcept { return sub_buffer_size_; }
  [[nodiscard]] std::uint64_t nonce() const noexcept { return nonce_; }

  [[nodiscard]] std::uint32_t lane_count() const noexcept {
    return kSharedLanes + std::min(channel_->own_lanes_used.load(), kOwnLanes);
  }

  // How many sub-buffers at() can give, after mapping any that a resize has added.
  std::uint32_t count() noexcept { return reach(channel_->count.load(std::memory_order_acquire)); }

  [[nodiscard]] SubBuffer at(std::uint32_t index) const noexcept {
    const std::uint32_t extent = extent_of(index);
    std::byte* const start = extents_[extent].load(std::memory_order_relaxed);
    const std::uint64_t within = index - first_of(extent);
    return {reinterpret_cast<Descriptor*>(start) + within,
            start + descriptors_size(count_of(extent)) + within * sub_buffer_size_, index};
  }

  [[nodiscard]] std::uint32_t extent_of(std::uint32_t index) const noexcept {
    return index < first_count_ ? 0
                                : static_cast<std::uint32_t>(std::bit_width(index / first_count_));
  }
  [[nodiscard]] std::uint32_t first_of(std::uint32_t extent) const noexcept {
    return extent == 0 ? 0 : first_count_ << (extent - 1);
  }
  [[nodiscard]] std::uint32_t count_of(std::uint32_t extent) const noexcept {
    return std::max(first_count_, first_of(extent));
  }

  // Maps the extents that hold the first `count` sub-buffers. Returns how many of them it has.
  std::uint32_t reach(std::uint32_t count) noexcept {
    const std::uint32_t mapped = mapped_.load(std::memory_order_acquire);
    return count <= mapped ? count : map_more(std::min(count, kMaxSubBuffers));
  }

  [[nodiscard]] std::uint32_t rescue_slots() const noexcept { return rescue_slots_; }

  // Few programs need the rescue slots, so the first call maps them. Returns null if it can't.
  std::byte* rescue_area() noexcept {
    if (rescue_area_.load() == nullptr && rescue_slots_ != 0) {
      std::byte* none = nullptr;
      rescue_area_.compare_exchange_strong(
          none, locate(channel_->rescue_offset, rescue_size(rescue_slots_)));
    }
    return rescue_area_.load();
  }

  // Returns the link of the consumer, or null if none is alive. The consumer is either the `record`
  // that started this process or one that attached later.
  [[nodiscard]] Link* consumer() const noexcept {
    for (Link* link : {parent_, &header_->link}) {
      if (link != nullptr && (link->holder.load() & FUTEX_TID_MASK) != 0) return link;
    }
    return nullptr;
  }

  // The consumer's mode applies while it is alive. Without a consumer nothing would free any room,
  // so `block` overwrites instead.
  [[nodiscard]] Mode mode() const noexcept {
    if (const Link* link = consumer()) return link->mode.load();
    return channel_->mode == Mode::block ? Mode::overwrite : channel_->mode;
  }

  // Leases never hold the whole ring: half of it is for own lanes, and an eighth for shared ones.
  [[nodiscard]] std::uint32_t own_lane_quota() const noexcept {
    return channel_->lane_policy == LanePolicy::own ? std::min(budget() / 2, kOwnLanes) : 0;
  }
  [[nodiscard]] std::uint32_t shared_lane_quota() const noexcept {
    if (channel_->lane_policy == LanePolicy::global) return 1;
    return std::clamp(budget() / (channel_->lane_policy == LanePolicy::cpu ? 4 : 8), 1U,
                      kSharedLanes);
  }

 private:
  [[nodiscard]] std::uint32_t budget() const noexcept {
    return std::min(channel_->wanted.load(), channel_->usable.load());
  }

  [[nodiscard]] std::byte* locate(std::uint64_t offset, std::uint64_t size) const noexcept {
    if (offset < kChannelsOffset || offset % kMinSubBufferSize != 0 || offset >> 56 != 0) {
      return nullptr;
    }
    return mapper_.map(mapper_.owner, offset, size);
  }

  // Threads may race here. That is harmless, because every mapping of an extent shows the same
  // memory.
  [[gnu::noinline]] std::uint32_t map_more(std::uint32_t count) noexcept {
    for (;;) {
      const std::uint32_t mapped = mapped_.load();
      const std::uint32_t extent = extent_of(mapped);
      if (mapped >= count || extent >= kMaxExtents) return std::min(mapped, count);
      std::byte* const start =
          locate(channel_->extents[extent].load(), extent_size(count_of(extent), sub_buffer_size_));
      if (start == nullptr) return mapped;
      std::byte* none = nullptr;
      extents_[extent].compare_exchange_strong(none, start);
      raise_to(mapped_, mapped + count_of(extent));
    }
  }

  Channel* channel_;
  Lane* lanes_;
  std::uint64_t nonce_;
  std::uint32_t sub_buffer_size_;
  std::uint32_t first_count_;
  Word32 mapped_;
  std::atomic<std::byte*> extents_[kMaxExtents];
  Header* header_;
  Link* parent_;
  Mapper mapper_;
  std::atomic<std::byte*> rescue_area_;
  std::uint32_t rescue_slots_;
};

// Wakes the consumer. Pairs with: Consumer::sleep() [doorbell].
inline void ring_doorbell(Link& link) noexcept {
  link.doorbell.fetch_add(1);
  LOOKBACK_TEST_POINT("doorbell.rung");
  if (link.sleeping.exchange(0) != 0) futex_wake(link.doorbell);
}

// Each blocked writer that gets to go on wakes the next. Waking them all for every sub-buffer would
// make the cost of a record grow with the number of threads.
inline void wake_next_writer(Channel& channel) noexcept {
  if (channel.waiters.load() != 0) futex_wake(channel.epoch, 1);
}

// Tells writers that a sub-buffer came free. Pairs with: wait_for_room() [epoch].
inline void announce_room(Channel& channel) noexcept {
  channel.epoch.fetch_add(1);
  LOOKBACK_TEST_POINT("room.announced");
  wake_next_writer(channel);
}

}  // namespace lookback::ring
