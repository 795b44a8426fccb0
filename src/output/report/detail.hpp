// Which stretches of a trace a page shows record by record, when it has no room for all.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_set>
#include <vector>

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "base/durations.hpp"

namespace lookback::output::report {

// Both ends are included.
using Window = Source::Extent;

// `until` is not before `from`. A Duration can't hold every such difference.
inline std::uint64_t distance(Time from, Time until) {
  return static_cast<std::uint64_t>(base::nanoseconds_of(until)) -
         static_cast<std::uint64_t>(base::nanoseconds_of(from));
}

// The room that a record or a whole span takes in a page: 1, unless it has long values.
inline std::uint64_t cost_of(const Record& record) {
  constexpr std::size_t kBytesPerUnit = 64;
  return 1 + (record.context.size() + record.fields.size() + record.type->format.size()) /
                 kBytesPerUnit;
}

struct Detail {
  // The first window that doesn't end before `time`, or windows.size().
  [[nodiscard]] std::size_t window_from(Time time) const;

  std::uint64_t limit = 0;  // of the costs in the page
  bool is_complete = true;  // if so, the rest means nothing
  std::vector<Window> windows{};
  Duration step{1};  // outside them, the length of time that one summary stands for
};

// Knows how many records lie where, in bounded memory.
class Census {
 public:
  // Takes the records of state::read_intervals().
  void take(const Record& record);

  // Gives room to those of `wanted` that fit, in their order, and the rest to the end of the trace.
  [[nodiscard]] Detail plan(std::uint64_t limit, const std::vector<Window>& wanted) const;

 private:
  // Consecutive records. Slices are of equal cost and not of equal time, so a burst is cut finely.
  struct Slice {
    Window time;
    std::uint64_t cost = 0;
  };

  void halve();
  [[nodiscard]] std::vector<bool> choose(std::uint64_t room,
                                         const std::vector<Window>& wanted) const;

  std::vector<Slice> slices_;
  std::uint64_t slice_cost_ = 8;
  std::uint64_t cost_ = 0;
  Time first_ = Time::max();
  Time last_ = Time::min();
  std::unordered_set<std::uint64_t> series_;  // the threads and counters
};

}  // namespace lookback::output::report
