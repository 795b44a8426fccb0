// Profiles as text that is safe on a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "analysis/flow.hpp"
#include "analysis/tables.hpp"

namespace lookback::cli {

// "2,997 samples on cpu-clock: 3 s in 2 threads".
std::string profile_heading(const analysis::Profile& profile);

// Each has at most `top` rows.
std::string ranking_text(const analysis::Profile& profile, analysis::Grouping grouping,
                         std::size_t top);
std::string locks_text(const analysis::Profile& profile, std::size_t top);
std::string neighbours_text(const analysis::Profile& profile,
                            const std::vector<analysis::Row>& rows, std::string_view heading,
                            std::size_t top);
std::string changes_text(const analysis::Profile& before, const analysis::Profile& after,
                         analysis::Grouping grouping, std::size_t top);
// The most frequent calls, and then the most frequent edges.
std::string flow_text(const analysis::Flow& flow, std::size_t top);

// A line for each stack. With `before`, which may be null, each line has both weights.
std::string folded_text(const analysis::Profile* before, const analysis::Profile& profile,
                        analysis::Grouping grouping);

}  // namespace lookback::cli
