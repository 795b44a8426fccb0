// How each process ended, what each thread is or was last doing, and which spans were unusual.
#pragma once

#include <vector>

#include "analysis/explanation.hpp"
#include "analysis/last_state.hpp"

namespace lookback::analysis {

struct Summary {
  std::vector<ProcessSummary> processes;
  std::vector<Explanation> unusual;  // the most unusual first
  bool has_more_unusual = false;
  bool has_spans = false;
  stream::Remarks remarks;
};

// `least_excess` is for UnusualSpans.
// The selection picks among the spans and errors. The threads are shown as they were at its end.
Summary summarise(const stream::Trace& trace, const stream::Selection& selection,
                  Duration least_excess);

}  // namespace lookback::analysis
