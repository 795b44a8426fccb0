// Profiles as text that is safe on a terminal.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "analysis/flow.hpp"
#include "analysis/tables.hpp"

namespace lookback::output {

// "2,997 samples on cpu-clock: 3 s in 2 threads".
std::string profile_heading(const analysis::Profile& profile);

struct TableOptions {
  analysis::Grouping grouping;
  std::size_t top;  // the most rows in a table
  // Functions whose neighbours are shown, in place of the locks and the ranking.
  std::optional<std::string> callers;
  std::optional<std::string> callees;
};

// Throws Error unless each function that is asked for is exactly one of the profile's.
std::string tables_text(const analysis::Profile& profile, const TableOptions& options);
std::string changes_text(const analysis::Profile& before, const analysis::Profile& after,
                         analysis::Grouping grouping, std::size_t top);
// The most frequent calls, and then the most frequent edges.
std::string flow_text(const analysis::Flow& flow, std::size_t top);

// A line for each stack. With `before`, which may be null, each line has both weights.
std::string folded_text(const analysis::Profile* before, const analysis::Profile& profile,
                        analysis::Grouping grouping);

}  // namespace lookback::output
