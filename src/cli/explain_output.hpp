#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/explanation.hpp"

namespace lookback::cli {

// As in JSON: "running", "preempted", "lock", "condition", "blocked" or "unknown".
std::string_view state_name(analysis::State state);
// "mutex cache_lock", "read lock 0x7f10".
std::string lock_text(const analysis::Lock& lock);
std::string thread_text(const analysis::Thread& thread);

// The answer in one sentence, and then what it leaves unknown and how to find out. Both hold
// recorded text as it is.
std::string verdict_of(const analysis::Explanation& explanation);
std::vector<std::string> caveats_of(const analysis::Explanation& explanation);

std::string explanation_text(const analysis::Explanation& explanation,
                             const std::vector<std::string>& notes);
std::string explanation_json(const analysis::Explanation& explanation,
                             const std::vector<std::string>& notes);

}  // namespace lookback::cli
