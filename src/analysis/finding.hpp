// The part of an activity that accounts for most of it, or for most of its excess over another.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/activity.hpp"

namespace lookback::analysis {

struct Finding {
  State state = State::unknown;
  Duration time{};                  // in that state
  std::vector<std::string> path{};  // where most of it was spent
  Duration time_in_path{};
  bool by_page_faults = false;
  std::optional<WaitTotal> wait{};
};

// What has not ended is explained by the wait that it is still in, however short that was so far.
Finding finding_for(const Activity& activity, const Activity& base, bool is_open);

// Null if no holder or waker accounts for much of the wait.
const Hold* main_hold(const Finding& finding);

}  // namespace lookback::analysis
