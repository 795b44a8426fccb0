// The few system services that the ring uses. None is a cancellation point.
#pragma once

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <ctime>

#include "ring/layout.hpp"

namespace lookback::ring {

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t step) noexcept {
  return (value + step - 1) / step * step;
}

template <class T>
void raise_to(std::atomic<T>& word, T value) noexcept {
  T seen = word.load();
  while (seen < value && !word.compare_exchange_weak(seen, value)) {
  }
}

inline Nanos read_clock(clockid_t clock = CLOCK_MONOTONIC) noexcept {
  timespec now{};
  clock_gettime(clock, &now);
  return std::chrono::seconds(now.tv_sec) + Nanos(now.tv_nsec);
}

inline timespec timespec_of(Nanos time) noexcept {
  return {time.count() / 1'000'000'000, time.count() % 1'000'000'000};
}

// A call site must not change errno.
class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

inline void futex_wait(const Word32& word, std::uint32_t expected, Nanos timeout) noexcept {
  const KeepErrno keep;
  const timespec span = timespec_of(timeout);
  syscall(SYS_futex, &word, FUTEX_WAIT, expected, &span, nullptr, 0);
}

inline void futex_wake(const Word32& word, int most = INT_MAX) noexcept {
  const KeepErrno keep;
  syscall(SYS_futex, &word, FUTEX_WAKE, most, nullptr, nullptr, 0);
}

inline std::uint64_t page_size() noexcept { return static_cast<std::uint64_t>(getpagesize()); }

// MADV_POPULATE_WRITE, which older C libraries don't define.
inline constexpr int kPopulateWrite = 23;

// Backs a range with memory. Returns false if there is none, in which case a store would raise
// SIGBUS. Kernels before 5.14 answer EINVAL, and on those the whole file was allocated when it was
// made.
[[nodiscard]] inline bool back(const void* start, std::uint64_t size) noexcept {
  const KeepErrno keep;
  const auto from = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t page = from / page_size() * page_size();
  while (madvise(reinterpret_cast<void*>(page), from + size - page, kPopulateWrite) != 0) {
    if (errno != EINTR) return errno == EINVAL || errno == ENOSYS || errno == EPERM;
  }
  return true;
}

// Frees the memory of the pages that lie wholly inside a range.
inline void unback(const void* start, std::uint64_t size) noexcept {
  const KeepErrno keep;
  const auto from = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t first = round_up(from, page_size());
  const std::uintptr_t last = (from + size) / page_size() * page_size();
  if (first < last) madvise(reinterpret_cast<void*>(first), last - first, MADV_REMOVE);
}

}  // namespace lookback::ring
