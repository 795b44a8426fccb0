// The EXPR of `stats --fail-if`, such as `request.p99 > +10% || log.error.count > 0`.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/figure.hpp"

namespace lookback::analysis {

struct Limit {
  enum class Unit : std::uint8_t { number, time, per_cent };

  std::string text;   // as it was written
  std::string names;  // a name or a glob; empty for the count of lost records
  Figure figure{Figure::Is::count};
  bool is_above = true;
  bool includes_equal = false;
  bool is_change = false;  // `value` is added to the earlier run's figure
  Unit unit = Unit::number;
  double value = 0;  // a time is in nanoseconds
};

// It holds if all the limits of any one list do.
using Condition = std::vector<std::vector<Limit>>;

// Throws UsageError with the cause.
Condition parse_condition(std::string_view text);

}  // namespace lookback::analysis
