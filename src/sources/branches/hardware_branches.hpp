// Branches from the CPU's own records, through perf_event_open(2).
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <string>

#include <lookback/tracer.hpp>

namespace lookback::sources {

// Intel's branch trace store. Without one, the same attributes would count branches instead.
bool has_branch_store(const std::string& cpu_info = "/proc/cpuinfo");

// In bytes. A smaller ring would lose whole batches however soon it is read.
std::size_t smallest_branch_ring(BranchSource source);

// Of BranchSource::hardware or BranchSource::sampled, with context switches.
perf_event_attr branch_attributes(const BranchOptions& options);

}  // namespace lookback::sources
