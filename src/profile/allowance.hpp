// Bounds how often the process writes a kind of record that is useful but not essential.
#pragma once

#include <algorithm>
#include <atomic>

#include "ring/layout.hpp"

namespace lookback::profile {

// It grows by 200 records a second, up to 512. Threads race, which at worst lets a few more pass.
class Allowance {
 public:
  enum class Need : std::uint8_t { low, high };  // a low one leaves half for the others

  bool spend(ring::Nanos now, Need need) noexcept {
    const ring::Nanos spent_until =
        std::max(spent_until_.load(std::memory_order_relaxed), now - kMost * kPrice) + kPrice;
    if (spent_until > (need == Need::high ? now : now - kMost / 2 * kPrice)) return false;
    spent_until_.store(spent_until, std::memory_order_relaxed);
    return true;
  }

 private:
  static constexpr ring::Nanos kPrice = std::chrono::milliseconds(5);
  static constexpr int kMost = 512;

  std::atomic<ring::Nanos> spent_until_{ring::Nanos::min()};
};

}  // namespace lookback::profile
