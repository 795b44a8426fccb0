// `stats --every`: the figures of each stretch of time.
#pragma once

#include <functional>

#include "analysis/stats.hpp"

namespace lookback::analysis {

inline constexpr std::uint64_t kMaxSeriesSteps = 100'000;

struct SeriesStep {
  Time from;              // a multiple of the step's length on the local clock
  Stats stats;            // of the records and the spans that end in it
  bool has_loss = false;  // records may be missing in this time, wherever they are counted
};

// Gives each step from the first record to the last, also those with none. Throws UsageError if
// they are too many.
stream::Remarks collect_series(const stream::Trace& trace, const stream::Selection& selection,
                               const StatsOptions& options, Duration length,
                               const std::function<void(const SeriesStep&)>& take);

}  // namespace lookback::analysis
