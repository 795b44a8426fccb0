// The spans that a report lists one by one, and explains.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/explanation.hpp"
#include "analysis/stats.hpp"

namespace lookback::analysis {

struct Highlight {
  SpanSurvey::Span span;
  std::unique_ptr<Explanation> explanation{};
};

class Highlights {
 public:
  static constexpr std::size_t kForEachName = 10;

  // Takes the slowest spans out of `stats`.
  explicit Highlights(Stats& stats);

  // The time around each, the most telling first.
  [[nodiscard]] std::vector<Source::Extent> windows() const;

  // A second reading, as for SpanSurvey.
  void observe(const state::Interval& interval);
  void consider(const state::Interval& selected);

  // Adds the longest open span of each name, and explains as many as the trace's size allows.
  // It can be called once.
  std::vector<Highlight> explain(const stream::Trace& trace);

 private:
  SpanSurvey* survey_of(const EventType& type);

  std::vector<Highlight> slowest_;
  std::size_t most_explained_;
  Recordings recorded_;
  std::map<std::string, SpanSurvey> surveys_;
  std::vector<SpanSurvey*> with_open_spans_;
  std::vector<std::optional<SpanSurvey*>> by_type_;
};

}  // namespace lookback::analysis
