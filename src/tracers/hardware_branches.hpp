// Branches from the CPU's own records, through perf_event_open(2).
#pragma once

#include <linux/perf_event.h>

#include <lookback/tracer.hpp>

namespace lookback::tracers {

// Intel's branch trace store. Without one, the same attributes would count branches instead.
bool has_branch_store();

// Of BranchSource::hardware or BranchSource::sampled, with context switches.
perf_event_attr branch_attributes(const BranchOptions& options);

}  // namespace lookback::tracers
