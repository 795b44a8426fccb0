// An explanation in words.
#pragma once

#include <string>
#include <vector>

#include "analysis/explanation.hpp"

namespace lookback::analysis {

// As in JSON: "running", "preempted", "lock", "condition", "blocked", "faulting", "queued" or
// "unknown".
std::string_view state_name(State state);
std::string_view via_name(Via via);
// "mutex cache_lock", "read lock 0x7f10", "fsync(/var/log/db)", "nanosleep".
std::string awaited_text(const Awaited& object);
// The same after "waited": "for mutex cache_lock", "in nanosleep".
std::string wait_clause(const Awaited& object);
// Without what differs from one run or request to the next: "mutex cache_lock", "mutex", "fsync".
std::string wait_title(const Awaited& object);
// "worker-1 (41/43)", and with several sources "worker-1 (41/43 in host-a)".
std::string thread_text(const Origin& origin, const SourceLabel* source);
std::string thread_text(const ThreadName& thread);

// The answer in one sentence, and then what it leaves unknown and how to find out. Both hold
// recorded text as it is.
std::string verdict_of(const Explanation& explanation);
std::vector<std::string> caveats_of(const Explanation& explanation);

}  // namespace lookback::analysis
