// Programs with many types or threads, or that live through a change of their machine.
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "scenario.hpp"

namespace scenario {
namespace {

// COUNT. Each type takes more than 200 bytes of the catalog.
SCENARIO(many_long_types) {
  for (std::uint64_t n = 0; n < number(0); ++n) {
    const std::string name = "type." + std::string(200, 'x') + std::to_string(n);
    lookback_definition definition{};
    definition.struct_size = sizeof definition;
    definition.name = name.c_str();
    definition.level = LOOKBACK_LEVEL_INFO;
    lookback_event* event = nullptr;
    lookback_reservation reservation{};
    REQUIRE(lookback_define(&definition, &event) == 0);
    REQUIRE(lookback_reserve(event, nullptr, 0, &reservation) == 1);
    lookback_commit(&reservation);
  }
  announce_and_await_cue();
  for (int n = 0; n < 3; ++n) LOOKBACK_EVENT_AT(trace, "later", "n", n);
  REQUIRE(lookback_snapshot("saved.buf") == 0);
}

// THREADS STEPS NOISE. Each thread takes its steps and hangs. NOISE records follow each step.
SCENARIO(crowd_hangs) {
  static pthread_barrier_t barrier;
  static std::atomic<std::uint32_t> next_index;
  pthread_barrier_init(&barrier, nullptr, static_cast<unsigned>(number(0)) + 1);
  const auto work = [](void* /*unused*/) -> void* {
    const std::uint32_t index = next_index++;
    pthread_setname_np(pthread_self(), ("w" + std::to_string(index)).c_str());
    for (std::uint64_t step = 0; step < number(1); ++step) {
      LOOKBACK_EVENT("step", "index", index, "step", step);
      pthread_barrier_wait(&barrier);
      pthread_barrier_wait(&barrier);
    }
    for (;;) pause();
  };
  LOOKBACK_EVENT("begin");
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, std::size_t{128} * 1024);
  for (std::uint64_t count = 0; count < number(0); ++count) {
    pthread_t thread{};
    REQUIRE(pthread_create(&thread, &small, work, nullptr) == 0);
  }
  const std::string noise(2000, 'n');
  for (std::uint64_t step = 0; step < number(1); ++step) {
    pthread_barrier_wait(&barrier);
    for (std::uint64_t n = 0; n < number(2); ++n) LOOKBACK_EVENT("noise", "text", noise);
    pthread_barrier_wait(&barrier);
  }
  REQUIRE(lookback_snapshot("saved.buf") == 0);
  announce_and_await_cue();
}

// Records "before", and "after" at the cue.
SCENARIO(two_moments) {
  LOOKBACK_EVENT("before");
  announce_and_await_cue();
  LOOKBACK_EVENT("after");
}

}  // namespace
}  // namespace scenario
