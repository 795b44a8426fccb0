#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <vector>

#include <lookback/lookback.hpp>

inline constexpr std::uint32_t kLargeOrder = 100;  // items

// Large orders, kept for an audit. This is where the server's rare stall comes from.
class Ledger {
 public:
  void add(std::uint64_t job, std::uint64_t price) {
    // The span begins before the lock is taken, so that it includes the wait.
    LOOKBACK_SPAN("ledger.add", "job", job);
    const std::lock_guard lock(mutex_);
    prices_.push_back(price);
  }

  // The flaw: this keeps the lock through all of its slow work, and add() waits behind it.
  [[gnu::noinline]] void compact() {
    const std::lock_guard lock(mutex_);
    LOOKBACK_SPAN("ledger.compact", "entries", prices_.size());
    // Stands for real work, but takes the same time on every machine.
    const auto done = std::chrono::steady_clock::now() + kCompactionTime;
    while (std::chrono::steady_clock::now() < done) std::sort(prices_.begin(), prices_.end());
    prices_.clear();
  }

 private:
  static constexpr std::chrono::milliseconds kCompactionTime{20};

  std::mutex mutex_;
  std::vector<std::uint64_t> prices_;
};
