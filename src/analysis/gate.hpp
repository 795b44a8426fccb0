// Judges a run by a condition, for CI.
#pragma once

#include "analysis/condition.hpp"
#include "analysis/difference.hpp"

namespace lookback::analysis {

// One limit, for one of the names that it is about.
struct Check {
  std::string condition;
  std::string name;
  bool holds = false;
  bool is_noise = false;  // the figures alone would have made it hold
  std::string text{};     // the figures, as a sentence
};

struct Judgement {
  bool fails = false;
  std::vector<Check> checks;
  std::vector<std::string> warnings;
};

// Throws UsageError if a limit is about a change and there is no earlier run to compare with.
void check_condition(const Condition& condition, bool has_earlier);

// Throws Error if a figure does not exist: a gate must not pass because its span was renamed.
Judgement judge(const Condition& condition, const RunFigures& run, const RunFigures* earlier);

}  // namespace lookback::analysis
