// Shares one reading of a thread's usage out among the slices of time that it covers.
//
// A reading says how long the thread ran and waited for a CPU, and not when. But the recorded waits
// account for most of its time off the CPU. And a reading is taken at the first record after a
// silence, so if one slice is most of the time, that is where the rest of it was.
#pragma once

#include <span>

#include "analysis/activity.hpp"

namespace lookback::analysis {

struct UsageSlice {
  Duration length;
  bool is_wait;
  // The result: what part of `length` was which state. Of a wait, only what was not waiting.
  ByState time{};
};

// `amount` times `part` over `whole`, and at most `amount`.
Duration share_of(Duration amount, Duration part, Duration whole);

// The slices add up to the reading's time.
void split_usage(const model::Usage& usage, std::span<UsageSlice> slices);

}  // namespace lookback::analysis
