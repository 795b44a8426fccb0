// `stats --diff`: what has changed between two runs, and what is only noise.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/breakdown.hpp"
#include "analysis/figure.hpp"
#include "analysis/stats.hpp"

namespace lookback::analysis {

struct RunFigures {
  // Null unless a span of that name has ended.
  [[nodiscard]] const Histogram* durations_of(const std::string& name) const;

  Stats stats;
  // The rest only from read_run().
  std::map<std::string, Spread> spreads{};
  Breakdown breakdown{};
  bool sees_waits = false;
};

RunFigures read_run(const stream::Trace& trace, const stream::Selection& selection,
                    const StatsOptions& options, stream::Remarks& remarks);

struct FigureChange {
  enum class Is : std::uint8_t { noise, slower, faster, unknown };

  Figure figure;
  Duration earlier;
  Duration later;
  Is is = Is::unknown;  // if there are too few spans, or the figure is that of one span
  // The share of `earlier` by which it would have had to change, in the same direction.
  std::optional<double> noise{};
};

// Both have spans of that name.
FigureChange change_of(const RunFigures& earlier, const RunFigures& later, const std::string& name,
                       Figure figure);

struct Cause {
  TimeUse use;
  Duration earlier;  // the mean of the spans at the figure
  Duration later;
};

struct SpanDifference {
  std::string name;
  std::uint64_t earlier_count = 0;
  std::uint64_t later_count = 0;
  // Empty if one run has none. Each has the uses that account for it, the largest first.
  std::vector<std::pair<FigureChange, std::vector<Cause>>> changes{};
};

struct CountDifference {
  std::string name;
  Kind kind;
  std::uint64_t earlier = 0;
  std::uint64_t later = 0;
};

// It lasts no longer than the runs.
struct Difference {
  std::vector<SpanDifference> spans;
  std::vector<CountDifference> others;
  std::vector<std::string> caveats;
};

Difference difference_of(const RunFigures& earlier, const RunFigures& later);

// "+12%", "-3.5%", "4.1×" from twice as much on, and "from 0".
std::string change_text(double earlier, double later);

}  // namespace lookback::analysis
