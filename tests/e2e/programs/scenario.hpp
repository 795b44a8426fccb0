// A helper program is a set of scenarios: `PROGRAM NAME ARGUMENTS...` runs one.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <thread>
#include <vector>

#include <lookback/lookback.hpp>

namespace scenario {

using Body = void (*)();
bool add(const char* name, Body body);

const char* argument(std::size_t index);
std::uint64_t number(std::size_t index);

// These use neither stdio nor its buffers, which a fork would duplicate.
void say(const std::string& line);
// Returns at the next line of input, or at its end.
void await_cue();

[[noreturn]] void fail(const char* what, const char* file, int line);

// Says "PID" and waits, so that a test can act between the first event and the rest.
void announce_and_await_cue();
void wait_for_success(pid_t child);
std::int64_t monotonic_ns();

template <class Work>
void on_threads(std::uint64_t count, Work work) {
  std::vector<std::thread> threads;
  for (std::uint32_t index = 0; index < count; ++index) threads.emplace_back(work, index);
  for (std::thread& thread : threads) thread.join();
}

}  // namespace scenario

#define SCENARIO(name)                                                          \
  void name();                                                                  \
  [[maybe_unused]] const bool name##_is_added = ::scenario::add(#name, (name)); \
  void name()

#define REQUIRE(condition) ((condition) ? void() : ::scenario::fail(#condition, __FILE__, __LINE__))
