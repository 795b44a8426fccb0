// The spans that are worth explaining without being asked: those much slower than their like.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analysis/explanation.hpp"
#include "analysis/stats.hpp"

namespace lookback::analysis {

class UnusualSpans {
 public:
  // A span is unusual if it took three times as long as a typical one, and `least_excess` longer.
  // Without that, every selected span counts.
  UnusualSpans(std::size_t most, std::optional<Duration> least_excess)
      : most_(most), least_excess_(least_excess), slowest_({.slowest = most + 1}) {}

  // Every interval, and then again if it is selected.
  void observe(const state::Interval& interval);
  void consider(const state::Interval& selected);

  struct Found {
    std::vector<Explanation> questions;  // for answer(); the longest first
    bool has_more = false;
  };
  // Among those that were considered since the last call.
  Found take();

  [[nodiscard]] const Recordings& recorded() const { return recorded_; }
  [[nodiscard]] bool has_spans() const { return !surveys_.empty(); }

 private:
  SpanSurvey* survey_for(const Record& record);
  [[nodiscard]] bool is_unusual(const Explanation& question) const;

  std::size_t most_;
  std::optional<Duration> least_excess_;
  Recordings recorded_;
  std::map<std::string, SpanSurvey> surveys_;
  StatsCollector slowest_;
};

}  // namespace lookback::analysis
