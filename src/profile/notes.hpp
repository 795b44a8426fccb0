// Notes by address, through which a waiter learns who ended its wait, and a holder that it is
// keeping somebody waiting. Addresses that share a note displace each other, and nothing is then
// claimed.
#pragma once

#include <atomic>
#include <cstdint>

#include "profile/library.hpp"

namespace lookback::profile {

// It wraps after 71 minutes.
inline std::uint32_t microseconds_of(ring::Nanos time) noexcept {
  return static_cast<std::uint32_t>(time.count() / 1000);
}

struct alignas(32) Note {
  // The wakes so far, and the first of those that the latest waker has made without a break.
  struct Wakes {
    std::uint64_t tid : 22;
    std::uint64_t count : 21;
    std::uint64_t run_start : 21;
  };

  // The thread that has made every wake since `before`, or 0 if there is not exactly one.
  [[nodiscard]] std::uint32_t waker_since(const void* awaited, Wakes before) const noexcept {
    constexpr std::uint32_t kMask = (1U << 21) - 1;
    const Wakes now = wakes.load(std::memory_order_acquire);
    const auto since = static_cast<std::uint32_t>(now.count - before.count) & kMask;
    const auto run = static_cast<std::uint32_t>(now.count - now.run_start) & kMask;
    const bool is_one = since != 0 && run >= since && address.load() == awaited;
    return is_one ? static_cast<std::uint32_t>(now.tid) : 0;
  }

  std::atomic<std::uint32_t> waiters;
  std::atomic<std::uint32_t> woken_at;  // of the latest wake, as microseconds_of() has it
  std::atomic<const void*> address;
  std::atomic<Wakes> wakes;
  std::atomic<ring::Nanos> awaited_since;  // of a lock: since when no release has been recorded
};

inline constexpr int kNoteBits = 10;
inline constinit Note notes[1 << kNoteBits]{};

inline Note& note_for(const void* address) noexcept {
  return notes[reinterpret_cast<std::uintptr_t>(address) * 0x9E37'79B9'7F4A'7C15 >>
               (64 - kNoteBits)];
}

// Call it before the function that wakes.
inline void note_wake(const void* address) noexcept {
  Note& note = note_for(address);
  if (note.waiters.load(std::memory_order_relaxed) == 0) return;
  const std::uint32_t tid = attach() ? this_thread.tid : 0;
  if (tid != 0)
    note.woken_at.store(microseconds_of(host().now().time()), std::memory_order_relaxed);
  const bool is_same_address = note.address.exchange(address) == address;
  Note::Wakes before = note.wakes.load(std::memory_order_relaxed);
  Note::Wakes after{};
  do {
    after = before;
    if (!is_same_address || before.tid != tid) after.run_start = before.count;
    after.tid = tid % (1U << 22);
    ++after.count;
  } while (!note.wakes.compare_exchange_weak(before, after));
}

// The waiters stay in the parent. Reading first spares the child a copy of every page.
inline void forget_waiters() noexcept {
  for (Note& note : notes) {
    if (note.waiters.load(std::memory_order_relaxed) != 0) note.waiters.store(0);
  }
}

}  // namespace lookback::profile
