#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace lookback::symbols {

// Finds the range that holds an address. Never settles for a range that is only near it.
template <typename T>
class Ranges {
 public:
  struct Entry {
    std::uint64_t start;
    std::uint64_t end;
    T value;
  };

  void add(std::uint64_t start, std::uint64_t end, T value) {
    if (start < end) entries_.push_back({start, end, std::move(value)});
  }

  // Call this after the last add(). If several ranges have the same start, find() returns the one
  // that was added last.
  void sort() {
    std::stable_sort(entries_.begin(), entries_.end(),
                     [](const Entry& a, const Entry& b) { return a.start < b.start; });
  }

  [[nodiscard]] const Entry* find(std::uint64_t address) const {
    const auto after =
        std::upper_bound(entries_.begin(), entries_.end(), address,
                         [](std::uint64_t at, const Entry& entry) { return at < entry.start; });
    return after != entries_.begin() && address < std::prev(after)->end ? &*std::prev(after)
                                                                        : nullptr;
  }

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
};

}  // namespace lookback::symbols
