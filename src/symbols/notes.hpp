#pragma once

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace lookback::symbols {

// Sentences that tell the user why a profile lacks something. Any thread may use it.
class Notes {
 public:
  // The same sentence again is left out.
  void add(std::string text) {
    const std::scoped_lock lock(mutex_);
    if (all_.size() > kMost || std::ranges::count(all_, text) != 0) return;
    all_.push_back(all_.size() < kMost ? std::move(text) : "further such notes are left out");
  }

  // Returns the notes that are new since the last call.
  std::vector<std::string> take() {
    const std::scoped_lock lock(mutex_);
    const auto first = static_cast<std::ptrdiff_t>(std::exchange(taken_, all_.size()));
    return {all_.begin() + first, all_.end()};
  }

 private:
  // A build runs thousands of programs, and each may give the same kind of note.
  static constexpr std::size_t kMost = 16;

  std::mutex mutex_;
  std::vector<std::string> all_;
  std::size_t taken_ = 0;
};

}  // namespace lookback::symbols
