#pragma once

#include <algorithm>
#include <vector>

#include "base/durations.hpp"

namespace lookback::stream {

struct Period {
  [[nodiscard]] Duration length() const { return base::between(from, until); }
  [[nodiscard]] bool is_empty() const { return until <= from; }
  [[nodiscard]] bool holds(Time time) const { return from <= time && time <= until; }
  [[nodiscard]] Period within(const Period& other) const {
    return {std::max(from, other.from), std::min(until, other.until)};
  }
  [[nodiscard]] bool overlaps(const Period& other) const { return !within(other).is_empty(); }

  Time from{};
  Time until{};
};

inline constexpr Period kAlways{Time::min(), Time::max()};

// The time that any of several periods covers, with their ends.
class Periods {
 public:
  explicit Periods(std::vector<Period> periods) {
    std::ranges::sort(periods, {}, &Period::from);
    for (const Period& period : periods) {
      if (joined_.empty() || joined_.back().until < period.from) joined_.push_back(period);
      joined_.back().until = std::max(joined_.back().until, period.until);
    }
  }

  // The first that has not ended before `time`, or null.
  [[nodiscard]] const Period* next_from(Time time) const {
    const auto next = std::ranges::lower_bound(joined_, time, {}, &Period::until);
    return next != joined_.end() ? &*next : nullptr;
  }
  [[nodiscard]] bool touches(const Period& period) const {
    const Period* const next = next_from(period.from);
    return next != nullptr && next->from <= period.until;
  }
  [[nodiscard]] bool holds(Time time) const { return touches({time, time}); }
  [[nodiscard]] bool is_always() const {
    return !joined_.empty() && joined_.front().from == Time::min() &&
           joined_.front().until == Time::max();
  }
  // In order, and apart.
  [[nodiscard]] const std::vector<Period>& list() const { return joined_; }

  // All other time.
  [[nodiscard]] Periods gaps() const {
    std::vector<Period> gaps;
    Time from = Time::min();
    for (const Period& period : joined_) {
      if (from < period.from) gaps.push_back({from, period.from - Duration(1)});
      if (period.until == Time::max()) return Periods(std::move(gaps));
      from = period.until + Duration(1);
    }
    gaps.push_back({from, Time::max()});
    return Periods(std::move(gaps));
  }
  // The time that both cover.
  [[nodiscard]] Periods within(const Periods& other) const {
    std::vector<Period> neither = gaps().joined_;
    const Periods others = other.gaps();
    neither.insert(neither.end(), others.joined_.begin(), others.joined_.end());
    return Periods(std::move(neither)).gaps();
  }

 private:
  std::vector<Period> joined_;
};

}  // namespace lookback::stream
