// Uses up CPU time, which unlike wall time does not depend on what else the machine runs.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>

inline std::int64_t cpu_microseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000 + time.tv_nsec / 1000;
}

[[gnu::always_inline]] inline void count_to(int limit) {
  for (int at = 0; at < limit; ++at) asm volatile("" : "+r"(at));
}

// Gives the time that it took. It seldom asks the clock, since that is a system call.
[[gnu::always_inline]] inline std::int64_t spin(std::int64_t microseconds) {
  const std::int64_t start = cpu_microseconds();
  std::int64_t used = 0;
  for (; used < microseconds; used = cpu_microseconds() - start) count_to(300'000);
  return used;
}

inline void require(bool holds) {
  if (holds) return;
  std::perror("a step of the test program failed");
  std::abort();
}

// Says "ready", then waits for a line or the end of the input.
inline void pause_for_test() {
  std::puts("ready");
  std::fflush(stdout);
  for (int c = 0; c != '\n' && c != EOF;) c = std::getchar();
}
