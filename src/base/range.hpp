#pragma once

namespace lookback::base {

// Two iterators for a loop. Clang 14 can't compile libstdc++'s std::ranges::subrange, nor the
// algorithms that return one.
template <typename Iterator>
struct Range {
  Range(Iterator from, Iterator until) : first(from), last(until) {}

  [[nodiscard]] Iterator begin() const { return first; }
  [[nodiscard]] Iterator end() const { return last; }

  Iterator first;
  Iterator last;
};

}  // namespace lookback::base
