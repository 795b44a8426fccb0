// A Duration holds 292 years. A wrong clock can make times further apart, so these stop at its
// ends.
#pragma once

#include <lookback/record.hpp>

namespace lookback::base {

inline std::int64_t nanoseconds_of(Time time) { return time.time_since_epoch().count(); }

inline Duration between(Time from, Time until) {
  Duration::rep length = 0;
  if (__builtin_sub_overflow(until.time_since_epoch().count(), from.time_since_epoch().count(),
                             &length)) {
    return from < until ? Duration::max() : Duration::min();
  }
  return Duration(length);
}

inline Duration plus(Duration a, Duration b) {
  Duration::rep sum = 0;
  if (__builtin_add_overflow(a.count(), b.count(), &sum)) {
    return b < Duration{} ? Duration::min() : Duration::max();
  }
  return Duration(sum);
}

inline Time plus(Time time, Duration offset) { return Time(plus(time.time_since_epoch(), offset)); }

}  // namespace lookback::base
