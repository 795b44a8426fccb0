#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "analysis/stats.hpp"
#include "base/durations.hpp"

namespace lookback::output {

// Shows at most `top` groups of each name.
std::string stats_text(const analysis::Stats& stats, const analysis::StatsOptions& options,
                       std::size_t top);
std::string stats_json(const analysis::Stats& stats, const analysis::StatsOptions& options);

}  // namespace lookback::output
