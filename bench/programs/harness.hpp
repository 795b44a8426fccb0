// The loops that every tool is measured in. A program is a Tool and a call of bench::run<Tool>.
//
//   PROGRAM cost SHAPE THREADS    prints the nanoseconds that one call takes
//   PROGRAM worst WARM_UP         prints p99.9 and p99.99 of single calls, after WARM_UP calls
//   PROGRAM emit COUNT            records COUNT events as fast as it can
//   PROGRAM spans COUNT           records COUNT spans as fast as it can
//   PROGRAM hold COUNT            the same, then pauses
//   PROGRAM pace RATE COUNT       records one event, pauses, then records RATE events a second
//
// To pause is to print a line and wait for the end of standard input.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace bench {

// Whether what a tool records is to be read afterwards.
enum class Output { unread, kept };

// One of these is made for the process, and copied to each thread.
template <typename T>
concept Tool = requires(T tool, std::uint32_t a, std::uint64_t b, std::string_view text) {
  T(Output::kept);
  tool.start_thread(0U, 1U);  // its number, and how many there are
  tool.event(a, b);
  tool.mixed(a, b, 0.5, text);
  tool.span(a, b);
  tool.disabled(a, b);
  tool.settle();  // finishes any work that the calls left behind
};

// For tools that need neither.
struct NoHousekeeping {
  static void start_thread(unsigned /*number*/, unsigned /*threads*/) {}
  static void settle() {}
};

using Clock = std::chrono::steady_clock;

// Long enough to include a tool's periodic slow path, short enough that most batches escape the
// scheduler. The warm-up goes round an 8 MiB buffer twice.
inline constexpr std::uint32_t kBatchCalls = 50'000;
inline constexpr unsigned kWarmUpBatches = 20;
inline constexpr unsigned kTimedBatches = 60;

// Keeps the calling thread on one of the CPUs that it may use.
inline void pin(unsigned number) {
  cpu_set_t cpus;
  if (sched_getaffinity(0, sizeof cpus, &cpus) != 0) return;
  unsigned to_skip = number % static_cast<unsigned>(CPU_COUNT(&cpus));
  std::size_t cpu = 0;
  while (!CPU_ISSET(cpu, &cpus) || to_skip-- > 0) ++cpu;
  CPU_ZERO(&cpus);
  CPU_SET(cpu, &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

// The first field is never 0, so that the filter `a == 0` rejects every event.
template <class T, typename Call>
[[gnu::noinline]] double time_batch(T& tool, Call call) {
  T local = tool;  // so that the tool's own state can stay in registers
  const auto start = Clock::now();
  for (std::uint32_t a = 1; a <= kBatchCalls; ++a) {
    call(local, a, std::uint64_t{a} << 20);
    // As in a real program, nothing that a call reads from memory can be hoisted out of the loop.
    asm volatile("" ::: "memory");
  }
  const std::chrono::duration<double, std::nano> elapsed = Clock::now() - start;
  tool = local;
  return elapsed.count() / kBatchCalls;
}

// The median batch. The threads start each batch together, so that they really do contend.
template <Tool T, typename Call>
double cost_of(unsigned threads, Call call) {
  const T original(Output::unread);
  std::vector<double> costs(std::size_t{threads} * kTimedBatches);
  std::atomic<unsigned> arrivals = 0;
  const auto work = [&](unsigned number) {
    pin(number);
    T tool = original;
    tool.start_thread(number, threads);
    for (unsigned batch = 0; batch < kWarmUpBatches + kTimedBatches; ++batch) {
      ++arrivals;
      while (arrivals < (batch + 1) * threads) std::this_thread::yield();
      const double cost = time_batch(tool, call);
      if (batch >= kWarmUpBatches) costs[number * kTimedBatches + batch - kWarmUpBatches] = cost;
      tool.settle();
    }
  };
  std::vector<std::thread> workers;
  workers.reserve(threads);
  for (unsigned number = 0; number < threads; ++number) workers.emplace_back(work, number);
  for (std::thread& worker : workers) worker.join();
  std::sort(costs.begin(), costs.end());
  return costs[costs.size() / 2];
}

// A tool's in_trace() calls its argument inside a trace. There is one thread.
template <class T>
void print_cost_in_trace(T tool) {
  pin(0);
  std::vector<double> costs(kWarmUpBatches + kTimedBatches);
  for (double& cost : costs)
    tool.in_trace(
        [&] { cost = time_batch(tool, [](T& each, auto a, auto b) { each.span(a, b); }); });
  std::sort(costs.end() - kTimedBatches, costs.end());
  std::printf("%f\n", costs[kWarmUpBatches + kTimedBatches / 2]);
}

template <Tool T>
bool print_cost(std::string_view shape, unsigned threads) {
  if constexpr (requires { T::in_trace([] {}); }) {
    if (shape == "traced") {
      print_cost_in_trace(T(Output::unread));
      return true;
    }
  }
  const auto print = [&](auto call) { return std::printf("%f\n", cost_of<T>(threads, call)) > 0; };
  if (shape == "event") return print([](T& tool, auto a, auto b) { tool.event(a, b); });
  if (shape == "span") return print([](T& tool, auto a, auto b) { tool.span(a, b); });
  if (shape == "disabled") return print([](T& tool, auto a, auto b) { tool.disabled(a, b); });
  if constexpr (requires { T::untimed(0, 0); }) {
    if (shape == "untimed") return print([](T& tool, auto a, auto b) { tool.untimed(a, b); });
  }
  if constexpr (requires { T::resume(0); }) {
    if (shape == "resume") return print([](T& tool, auto /*a*/, auto b) { tool.resume(b); });
  }
  if (shape != "mixed") return false;
  const volatile std::size_t length = 24;  // a program seldom knows a length when it is compiled
  const std::string storage(length, 'x');
  const std::string_view text = storage;
  return print([text](T& tool, auto a, auto b) { tool.mixed(a, b, 0.5, text); });
}

// Less than one lap of an 8 MiB buffer, in bursts that fit Quill's queue. The times include one
// reading of the clock.
template <Tool T>
void print_worst(std::size_t warm_up) {
  constexpr std::size_t kCalls = 400'000;
  constexpr std::size_t kBurst = 2'000;
  pin(0);
  std::vector<Clock::duration> times(warm_up + kCalls);
  T tool(Output::unread);
  tool.start_thread(0, 1);
  tool.event(1, 0);
  for (std::size_t at = 0; at < times.size(); ++at) {
    if (at % kBurst == 0) tool.settle();
    const auto start = Clock::now();
    tool.event(1, at);
    times[at] = Clock::now() - start;
  }
  std::sort(times.end() - kCalls, times.end());
  for (const std::size_t one_in : {1'000U, 10'000U}) {
    std::printf("%ld\n", std::chrono::nanoseconds(times[times.size() - kCalls / one_in]).count());
  }
}

inline void pause() {
  std::puts("paused");
  std::fflush(stdout);
  while (std::getchar() != EOF) continue;
}

template <Tool T>
void emit(std::uint64_t count) {
  T tool(Output::kept);
  for (std::uint64_t i = 1; i <= count; ++i) tool.event(static_cast<std::uint32_t>(i), i << 20);
  tool.settle();
}

template <Tool T>
void emit_spans(std::uint64_t count) {
  T tool(Output::kept);
  for (std::uint64_t i = 1; i <= count; ++i) tool.span(static_cast<std::uint32_t>(i), i << 20);
  tool.settle();
}

// Records in bursts a millisecond apart. The second field is the time, for measuring lag.
template <Tool T>
void pace(std::uint64_t rate, std::uint64_t count) {
  T tool(Output::kept);
  tool.event(1, 0);
  pause();
  const auto start = Clock::now();
  for (std::uint64_t sent = 0, burst = 1; sent < count; ++burst) {
    std::this_thread::sleep_until(start + std::chrono::milliseconds(burst));
    const std::chrono::nanoseconds now = Clock::now().time_since_epoch();
    const std::uint64_t due = std::min(count, rate * burst / 1000);
    for (; sent < due; ++sent) tool.event(1, static_cast<std::uint64_t>(now.count()));
  }
}

template <Tool T>
int run(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto is = [&](std::string_view verb, std::size_t arguments) {
    return words.size() == arguments + 1 && words[0] == verb;
  };
  if (is("cost", 2)) {
    return print_cost<T>(words[1], static_cast<unsigned>(std::stoul(words[2]))) ? 0 : 2;
  }
  if (is("emit", 1)) {
    emit<T>(std::stoull(words[1]));
  } else if (is("spans", 1)) {
    emit_spans<T>(std::stoull(words[1]));
  } else if (is("worst", 1)) {
    print_worst<T>(std::stoull(words[1]));
  } else if (is("hold", 1)) {
    pin(0);  // a tool with a buffer for each CPU fills exactly one
    emit<T>(std::stoull(words[1]));
    pause();
  } else if (is("pace", 2)) {
    pace<T>(std::stoull(words[1]), std::stoull(words[2]));
  } else {
    std::fputs("this program is a part of bench/run\n", stderr);
    return 2;
  }
  return 0;
}

}  // namespace bench
