#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace lookback::testing {

// Only a failing test waits this long, so it is far above what a loaded machine needs.
inline constexpr std::chrono::seconds kPatience{120};

// Returns false if `condition` never came true.
template <class Condition>
[[nodiscard]] bool wait_until(Condition&& condition) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (std::chrono::microseconds pause{50}; !condition();
       pause = std::min(pause + pause / 2, std::chrono::microseconds(5000))) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace lookback::testing
