// The tracker's intervals that a selection picks.
#pragma once

#include <functional>

#include "state/observer.hpp"
#include "stream/selection.hpp"
#include "stream/trace.hpp"

namespace lookback::state {

using Visit = std::function<void(const Interval&)>;

struct IntervalOptions {
  // Gives the time between a thread's switches, cut to the selected time, in place of the switches.
  bool scheduling = false;
  // Gives each begin as an instant too, in place of the open spans.
  bool begins = false;
  bool needs_stacks = true;
  bool kinship = false;  // gives Interval::kin
  // These see each interval and each begin before the selection does, but none after its end.
  // In a large trace, `tap` sees only a sample of those before its start.
  Visit tap{};
  std::function<void(const Record&, const Kin*)> tap_begin{};
  std::optional<stream::Interest> interest{};  // in place of the selection's
  // Gives only the intervals that the tracker tells of in this time: see shares_of().
  stream::Period share = stream::kAlways;
};

// The selection judges Interval::record, so it sees a span as one record, at the time of its end.
stream::Remarks read_intervals(const stream::Trace& trace, const stream::Selection& selection,
                               const Visit& visit, const IntervalOptions& options = {});

// Divides all time into shares that are worth a thread each, and often only one. Their readings
// together give each interval once, in the order of the whole.
std::vector<stream::Period> shares_of(const stream::Trace& trace,
                                      const stream::Selection& selection);

stream::TimeRange range_in(const stream::Trace& trace, const stream::Selection& selection);
// For an observer that adds up time: --last becomes the time of the first of those records.
stream::TimeRange range_with_last(const stream::Trace& trace, const stream::Selection& selection);

}  // namespace lookback::state
