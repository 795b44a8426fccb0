// The loop of the harness around code that is instrumented, or not: see traced_code.c.
#include <cstdint>
#include <string_view>

#include "harness.hpp"

extern "C" void bench_call();
extern "C" void bench_blocks(std::uint32_t turns);

namespace {

struct Traced : bench::NoHousekeeping {
  explicit Traced(bench::Output /*output*/) {}

  // One block for each call of a batch, all in one loop. The other calls count against them.
  static void event(std::uint32_t a, std::uint64_t /*b*/) {
    if (a == 1) bench_blocks(bench::kBatchCalls);
  }
  static void span(std::uint32_t /*a*/, std::uint64_t /*b*/) { bench_call(); }
  static void mixed(std::uint32_t /*a*/, std::uint64_t /*b*/, double /*c*/,
                    std::string_view /*text*/) {}
  static void disabled(std::uint32_t /*a*/, std::uint64_t /*b*/) {}
};

}  // namespace

int main(int argc, char** argv) { return bench::run<Traced>(argc, argv); }
