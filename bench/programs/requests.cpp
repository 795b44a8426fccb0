// What is measured with the profile library or a tracer, and without. Each prints nanoseconds.
//
//   requests COUNT   the CPU time of a request of about 5 us, with a span, a lock and two calls
//   calls COUNT      a system call that returns at once
//   locks COUNT      an uncontended lock and unlock
//   threads COUNT    starting and joining a thread
//   samples COUNT    what one sample of 25 frames takes from the thread
//   signals COUNT    the same for a timer's signal whose handler does nothing
//   probed COUNT     a call of the function `probed`
//   switches COUNT   a byte to another thread and back, on one CPU
#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <string_view>
#include <thread>
#include <vector>

#include <lookback/lookback.hpp>

// Like most functions, it saves a register and calls another.
extern "C" [[gnu::noinline]] long probed(long id) { return id + sched_getcpu(); }

namespace {

using Clock = std::chrono::steady_clock;
using Nanoseconds = std::chrono::duration<double, std::nano>;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return values.empty() ? 0 : values[values.size() / 2];
}

// A batch is long enough to have its share of samples and of readings of usage.
template <class Step>
double time_of(long count, Step step) {
  std::vector<double> batches;
  for (int batch = 0; batch < 15; ++batch) {
    const Clock::time_point start = Clock::now();
    for (long at = 0; at < count; ++at) step(at);
    batches.push_back(Nanoseconds(Clock::now() - start).count() / static_cast<double>(count));
  }
  return median_of(batches);
}

[[gnu::noinline]] void call(int fd) {
  if (write(fd, "x", 1) != 1) std::abort();
}

[[gnu::noinline]] void compute(long rounds) {
  std::uint64_t state = 1;
  for (long round = 0; round < rounds; ++round) {
    state = (state ^ (state >> 29)) * 0x9E3779B1 + 1;
    asm volatile("" : "+r"(state));
  }
}

// Spins on the clock, and takes each gap for an interruption. Those of the kernel's tick alone are
// many and alike, and the longest ones are the ticks that also brought a sample.
[[gnu::noinline]] double gap_at_depth(int depth, long count) {  // NOLINT(misc-no-recursion)
  if (depth != 0) {
    const double gap = gap_at_depth(depth - 1, count);
    asm volatile("");
    return gap;
  }
  std::vector<double> gaps;
  gaps.reserve(1 << 20);
  const Clock::time_point end = Clock::now() + count * std::chrono::milliseconds(10);
  for (Clock::time_point before = Clock::now(); before < end;) {
    const Clock::time_point now = Clock::now();
    if (now - before > std::chrono::microseconds(1))
      gaps.push_back(Nanoseconds(now - before).count());
    before = now;
  }
  std::ranges::sort(gaps, std::greater());
  gaps.resize(std::min(gaps.size(), static_cast<std::size_t>(count)));
  return median_of(gaps);
}

double time_of_round_trip(long count) {
  cpu_set_t cpus{};
  CPU_SET(0, &cpus);
  std::array<int, 2> there{};
  std::array<int, 2> back{};
  if (sched_setaffinity(0, sizeof cpus, &cpus) != 0 || pipe(there.data()) != 0 ||
      pipe(back.data()) != 0)
    std::abort();
  const std::jthread echo([&] {
    for (char byte = 0; read(there[0], &byte, 1) == 1;) call(back[1]);
  });
  const double time = time_of(count, [&](long) {
    call(there[1]);
    if (char byte = 0; read(back[0], &byte, 1) != 1) std::abort();
  });
  close(there[1]);
  return time;
}

void start_idle_timer() {
  std::signal(SIGPROF, [](int) {});
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = SIGPROF;
  constexpr timespec kPeriod{0, 1'000'000'000 / 99};
  const itimerspec times{kPeriod, kPeriod};
  timer_t timer{};
  if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) != 0 ||
      timer_settime(timer, 0, &times, nullptr) != 0) {
    std::abort();
  }
}

double measure(std::string_view what, long count, long rounds) {
  const int null = open("/dev/null", O_WRONLY);
  std::mutex mutex;
  if (what == "calls") return time_of(count, [null](long) { call(null); });
  if (what == "locks") return time_of(count, [&mutex](long) { const std::lock_guard lock(mutex); });
  if (what == "threads") return time_of(count, [](long) { std::thread([] {}).join(); });
  if (what == "probed") return time_of(count, [](long id) { compute(probed(id) < 0 ? 1 : 0); });
  if (what == "switches") return time_of_round_trip(count);
  if (what == "signals") start_idle_timer();
  if (what == "samples" || what == "signals") return gap_at_depth(19, count);
  return time_of(count, [&](long id) {
    LOOKBACK_SPAN("request", "id", id);
    call(null);
    {
      const std::lock_guard lock(mutex);
      compute(rounds);
    }
    call(null);
  });
}

}  // namespace

int main(int count, char** words) {
  if (count < 3) {
    std::fputs("usage: bench_requests WHAT COUNT [ROUNDS]\n", stderr);
    return 2;
  }
  // Until a process has had a second thread, libc's locks skip their atomic instructions.
  std::thread([] {}).join();
  std::printf("%f\n", measure(words[1], std::strtol(words[2], nullptr, 10),
                              count > 3 ? std::strtol(words[3], nullptr, 10) : 0));
}
