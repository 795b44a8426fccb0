// What a thread can wait for. The profile library and the reader share this. It is not for
// programs.
#pragma once

#include <cstdint>

namespace lookback::detail::waits {

// A buffer stores these numbers. The first four are those of `record --locks`.
enum class WaitKind : std::uint8_t {
  mutex,
  read,
  write,
  condition,
  descriptor,  // a file, a socket or a pipe that has not been looked up
  file,
  socket,
  pipe,
  poll,
  sleep,
  file_lock,
  semaphore,
  futex,
  join,
  child,
  signal,
  barrier,
  queue,
  host_name,
};

constexpr bool is_lock(WaitKind kind) noexcept { return kind < WaitKind::condition; }

// Whether a wait's target is an address. Otherwise it is a descriptor, or a child's pid.
constexpr bool is_at_address(WaitKind kind) noexcept {
  return kind <= WaitKind::condition || kind == WaitKind::semaphore || kind == WaitKind::futex ||
         kind == WaitKind::barrier;
}

}  // namespace lookback::detail::waits
