// Splits its time between three functions, and prints each one's offset and measured share.
// usage: split ROUNDS [pause]
#include "spin.hpp"

extern "C" const char __executable_start[];  // NOLINT: the linker's name

namespace work {

[[gnu::noinline]] std::int64_t heavy() { return spin(10'000); }
[[gnu::noinline]] std::int64_t medium() { return spin(6'000); }
[[gnu::noinline]] std::int64_t light() { return spin(4'000); }

[[gnu::noinline]] void run(int rounds) {
  std::int64_t (*const functions[])() = {heavy, medium, light};
  std::int64_t used[3] = {};
  for (int at = 0; at < 3 * rounds; ++at) used[at % 3] += functions[at % 3]();
  for (int at = 0; at < 3; ++at) {
    std::printf(
        "%#tx %f\n", reinterpret_cast<const char*>(functions[at]) - __executable_start,
        100.0 * static_cast<double>(used[at]) / static_cast<double>(used[0] + used[1] + used[2]));
  }
}

}  // namespace work

int main(int count, char** words) {
  if (count > 2) pause_for_test();
  work::run(static_cast<int>(std::strtol(words[1], nullptr, 10)));
}
