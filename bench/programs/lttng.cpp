// LTTng-UST, with the provider compiled in. The driver sets up the daemon and its buffers.
#include <cstdint>
#include <cstdio>
#include <string_view>

#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include <lttng_provider.h>

#include "harness.hpp"

namespace {

struct Lttng : bench::NoHousekeeping {
  explicit Lttng(bench::Output /*output*/) {}

  [[gnu::always_inline]] static void event(std::uint32_t a, std::uint64_t b) {
    lttng_ust_tracepoint(bench, event, a, b);
  }
  [[gnu::always_inline]] static void mixed(std::uint32_t a, std::uint64_t b, double c,
                                           std::string_view text) {
    lttng_ust_tracepoint(bench, mixed, a, b, c, text.data(),
                         static_cast<std::uint32_t>(text.size()));
  }
  [[gnu::always_inline]] static void span(std::uint32_t a, std::uint64_t b) {
    lttng_ust_tracepoint(bench, begin, a, b);
    lttng_ust_tracepoint(bench, end);
  }
  [[gnu::always_inline]] static void disabled(std::uint32_t a, std::uint64_t b) {
    lttng_ust_tracepoint(bench, disabled, a, b);
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (!lttng_ust_tracepoint_enabled(bench, event)) {
    std::fputs("the daemon did not enable the events\n", stderr);
    return 1;
  }
  return bench::run<Lttng>(argc, argv);
}
