// Finds out whose each event of another tool is, and what the scheduler did to each thread.
#pragma once

#include <memory>
#include <string_view>

#include <lookback/record.hpp>

#include "foreign/lives.hpp"

namespace lookback::foreign {

// The first pass over a kernel trace. It reads `source` to its end.
Survey survey_threads(Source& source, std::string_view kernel_release);

// `source`, with pids, tids and names. A kernel event that names no thread belongs to the one that
// was on its CPU. Each sched_switch is followed by the states that it implies, and a thread's last
// event by its exit. The survey is of the same records, or empty where none is the kernel's.
std::unique_ptr<Source> find_threads(std::unique_ptr<Source> source,
                                     std::string_view kernel_release, Survey survey);

}  // namespace lookback::foreign
