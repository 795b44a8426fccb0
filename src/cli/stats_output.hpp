#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "analysis/stats.hpp"
#include "model/durations.hpp"

namespace lookback::cli {

// Nothing if the records cover no time.
inline std::optional<double> rate_of(std::uint64_t count, const analysis::Stats& stats) {
  if (!stats.extent || stats.extent->first == stats.extent->last) return std::nullopt;
  const std::chrono::duration<double> seconds =
      model::between(stats.extent->first, stats.extent->last);
  return static_cast<double>(count) / seconds.count();
}

// Shows at most `top` groups of each name.
std::string stats_text(const analysis::Stats& stats, const analysis::StatsOptions& options,
                       std::size_t top);
std::string stats_json(const analysis::Stats& stats, const analysis::StatsOptions& options);

}  // namespace lookback::cli
