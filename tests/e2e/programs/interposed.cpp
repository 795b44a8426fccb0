// Scenarios in a program that replaces parts of the C library: to count allocations, and to stand
// for a machine with other clocks and more CPUs.
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdarg>
#include <cstdlib>
#include <ctime>

#include "scenario.hpp"
#include "tick.hpp"

extern "C" {
void* __libc_malloc(std::size_t size);                     // NOLINT(readability-identifier-naming)
void* __libc_calloc(std::size_t count, std::size_t size);  // NOLINT(readability-identifier-naming)
}

namespace {

thread_local std::uint64_t allocations;
std::atomic<bool> allocations_record;
std::atomic<std::int64_t> monotonic_shift;  // in seconds
std::atomic<std::int64_t> wall_shift;
std::atomic<unsigned> next_cpu;

void note_allocation(std::size_t size) {
  ++allocations;
  if (allocations_record) LOOKBACK_EVENT("malloc", "size", size);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" void* malloc(std::size_t size) noexcept {
  note_allocation(size);
  return __libc_malloc(size);
}

extern "C" void* calloc(std::size_t count, std::size_t size) noexcept {
  note_allocation(count * size);
  return __libc_calloc(count, size);
}

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  time->tv_sec += monotonic_shift + (clock == CLOCK_REALTIME ? wall_shift.load() : 0);
  return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

extern "C" int sched_getcpu() noexcept { return static_cast<int>(next_cpu++ % 768); }

namespace scenario {
namespace {

__attribute__((format(printf, 1, 2))) void log_with_list(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  lookback_vprintf(LOOKBACK_LEVEL_INFO, format, arguments);
  va_end(arguments);
}

void record_without_allocating() {
  static const char long_text[20'000] = {};
  const std::uint64_t before = allocations;
  for (std::uint64_t n = 0; n < 3000; ++n) {
    RECORD_TICK(0U, n);
    LOOKBACK_SPAN("span", "time", std::chrono::seconds(1));
    LOOKBACK_CONTEXT("n", n);
    LOOKBACK_LOG(info, "{}", lookback::bytes(long_text, sizeof long_text));
    LOOKBACK_PRINTF(info, "%f", 1.0);
    log_with_list("%s", "text");
  }
  REQUIRE(lookback::snapshot("copy.buf") == 0);
  REQUIRE(allocations == before);
}

SCENARIO(never_allocates) {
  record_without_allocating();
  std::thread(record_without_allocating).join();
  const pid_t child = fork();
  if (child == 0) return record_without_allocating();
  wait_for_success(child);
  const std::uint64_t before = allocations;
  say(std::string(100, '.'));
  REQUIRE(allocations > before);
}

SCENARIO(records_in_malloc) {
  allocations_record = true;
  void* const volatile block = std::malloc(12345);
  allocations_record = false;
  std::free(block);
}

void record_the_time() {
  const std::int64_t before = monotonic_ns();
  LOOKBACK_EVENT("time");
  LOOKBACK_EVENT("bounds", "before", before, "after", monotonic_ns());
}

// MILLISECONDS
SCENARIO(really_silent) {
  lookback::start();
  record_the_time();
  std::this_thread::sleep_for(std::chrono::milliseconds(number(0)));
  record_the_time();
}

SCENARIO(silent_for_days) {
  lookback::start();
  for (const std::int64_t seconds : {0, 4, 5, 3 * 3600, 40 * 86400}) {
    monotonic_shift += seconds;
    record_the_time();
  }
}

// 1 to have the recorder find the child only when it is dead, or else 0
SCENARIO(wall_clock_steps) {
  lookback::start();
  record_the_time();
  wall_shift = -3600;
  record_the_time();
  if (number(0) != 0) kill(getppid(), SIGSTOP);
  const pid_t child = fork();
  if (child == 0) return record_the_time();
  wait_for_success(child);
  kill(getppid(), SIGCONT);
  wall_shift = 86400;
  record_the_time();
}

// COUNT
SCENARIO(on_many_cpus) {
  on_threads(4, [](std::uint32_t writer) {
    for (std::uint64_t n = 0; n < number(0); ++n) RECORD_TICK(writer, n);
  });
}

}  // namespace
}  // namespace scenario
