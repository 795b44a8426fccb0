// The writes to sockets and pipes that may have ended a long wait in another process.
//
// The waiter records the connection, and the reader looks for who wrote to its other end. Nobody
// can have waited long for a write that closely follows another, so only the first after a pause
// is considered. Of those, the ones that a stall has delayed come first.
#pragma once

#include <atomic>
#include <cstdint>

#include "profile/library.hpp"

namespace lookback::profile {

// What was last done with a descriptor.
struct alignas(32) Exchange {
  static constexpr std::uint32_t kSeveral = UINT32_MAX;

  // Whether it has been read since it was last written.
  [[nodiscard]] bool is_asked() const noexcept {
    return read_at.load(std::memory_order_relaxed) > written_at.load(std::memory_order_relaxed);
  }

  std::atomic<ring::Nanos> written_at;
  std::atomic<ring::Nanos> read_at;   // the first read after a write
  std::atomic<std::uint32_t> writer;  // the tid of all writes since the last read
  std::atomic<std::uint32_t> reader;
};

// Only the pages of the descriptors in use take memory. Later descriptors are not followed.
inline constinit Exchange exchanges[1 << 16]{};

void consider_send(std::uint64_t fd, ring::Nanos at) noexcept;

// Sends are considered after a pause of this long, which is half the threshold.
[[gnu::always_inline]] inline ring::Nanos least_pause() noexcept {
  return ring::Nanos(this_thread.profile->threshold / 2);
}

// These two follow a call that has moved bytes, on an attached thread.
[[gnu::always_inline]] inline void note_sent(std::uint64_t fd, ring::Nanos at) noexcept {
  if (fd >= std::size(exchanges)) [[unlikely]]
    return;
  ThreadState& thread = this_thread;
  Exchange& exchange = exchanges[fd];
  if (at - exchange.written_at.load(std::memory_order_relaxed) >= least_pause()) [[unlikely]]
    consider_send(fd, at);
  const std::uint32_t writer = exchange.writer.load(std::memory_order_relaxed);
  if (writer != thread.tid) [[unlikely]] {
    exchange.writer.store(writer == 0 || exchange.is_asked() ? thread.tid : Exchange::kSeveral,
                          std::memory_order_relaxed);
  }
  exchange.written_at.store(at, std::memory_order_relaxed);
  thread.sent_at = at;
}

[[gnu::always_inline]] inline void note_received(std::uint64_t fd, ring::Nanos at) noexcept {
  if (fd >= std::size(exchanges) || exchanges[fd].is_asked()) return;
  exchanges[fd].read_at.store(at, std::memory_order_relaxed);
  exchanges[fd].reader.store(this_thread.tid, std::memory_order_relaxed);
}

// For a descriptor that is now another connection's.
void forget_exchange(int fd) noexcept;

ring::ConnectionHead::Asker asker_of(std::uint64_t fd) noexcept;

}  // namespace lookback::profile
