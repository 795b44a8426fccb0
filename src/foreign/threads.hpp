// Finds out whose each event of another tool is, and what the scheduler did to each thread.
#pragma once

#include <memory>

#include <lookback/record.hpp>

namespace lookback::foreign {

// `source`, with pids, tids and names from its contexts. A kernel event without those belongs to
// the thread that was on its CPU. Each sched_switch is followed by the states that it implies.
std::unique_ptr<Source> find_threads(std::unique_ptr<Source> source);

}  // namespace lookback::foreign
