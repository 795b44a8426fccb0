// What `summary` says of each process, as Process in viewer/src/data/format.ts.
#pragma once

#include <vector>

#include "analysis/last_state.hpp"
#include "base/json.hpp"
#include "output/report/cpu_use.hpp"

namespace lookback::output::report {

// Adds "processes". Times count from `origin`.
void add_findings(base::JsonWriter& json, const std::vector<analysis::ProcessSummary>& processes,
                  const CpuUse& cpu, Time origin);

}  // namespace lookback::output::report
