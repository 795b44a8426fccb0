// The part of a report's data that is JSON: Facts in viewer/src/data/format.ts.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "analysis/stats.hpp"
#include "cli/report_highlights.hpp"
#include "report/timeline.hpp"

namespace lookback::cli {

struct ReportFacts {
  std::vector<std::string> sources;
  std::string arguments;  // the sources, as words of a shell
  Source::Extent extent;
  std::vector<std::string> damage;
  std::vector<std::string> notes;
  const analysis::Stats& stats;
  const report::Timeline& timeline;
  const std::vector<Highlight>& highlights;
  std::vector<std::size_t> places;  // of each highlight among the items
};

std::string report_json(const ReportFacts& facts);

}  // namespace lookback::cli
