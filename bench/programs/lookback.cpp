// Lookback, with its default settings unless the driver sets others in the environment.
#include <cstdint>
#include <string_view>

#include <lookback/lookback.hpp>

#include "harness.hpp"

namespace {

struct Lookback : bench::NoHousekeeping {
  explicit Lookback(bench::Output /*output*/) {}

  [[gnu::always_inline]] static void event(std::uint32_t a, std::uint64_t b) {
    LOOKBACK_EVENT("bench.event", "a", a, "b", b);
  }
  [[gnu::always_inline]] static void untimed(std::uint32_t a, std::uint64_t b) {
    LOOKBACK_UNTIMED("bench.untimed", "a", a, "b", b);
  }
  [[gnu::always_inline]] static void mixed(std::uint32_t a, std::uint64_t b, double c,
                                           std::string_view text) {
    LOOKBACK_EVENT("bench.mixed", "a", a, "b", b, "c", c, "text", text);
  }
  [[gnu::always_inline]] static void span(std::uint32_t a, std::uint64_t b) {
    LOOKBACK_SPAN("bench.span", "a", a, "b", b);
  }
  [[gnu::always_inline]] static void resume(std::uint64_t id) {
    LOOKBACK_RESUME("bench.request", id);
  }
  template <class Work>
  static void in_trace(Work work) {
    LOOKBACK_TRACE("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01");
    work();
  }
  [[gnu::always_inline]] static void disabled(std::uint32_t a, std::uint64_t b) {
    LOOKBACK_EVENT_AT(trace, "bench.disabled", "a", a, "b", b);
  }
};

}  // namespace

int main(int argc, char** argv) { return bench::run<Lookback>(argc, argv); }
