// The spans that a report lists one by one, and explains.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/explanation.hpp"
#include "analysis/stats.hpp"
#include "report/detail.hpp"

namespace lookback::cli {

struct Highlight {
  analysis::SpanSurvey::Span span;
  std::optional<analysis::Explanation> explanation{};
};

class Highlights {
 public:
  static constexpr std::size_t kForEachName = 10;

  // Takes the slowest spans out of `stats`.
  explicit Highlights(analysis::Stats& stats);

  // The time around each, the most telling first.
  [[nodiscard]] std::vector<report::Window> windows() const;

  // A second reading, as for analysis::SpanSurvey.
  void observe(const Record& record);
  void consider(const Record& selected);

  // Adds the longest open span of each name, and explains as many as the trace's size allows.
  std::vector<Highlight> explain(const analysis::ReadAgain& read);

 private:
  analysis::SpanSurvey* survey_of(const EventType& type);

  std::vector<Highlight> slowest_;
  std::size_t most_explained_;
  analysis::SpanSurvey tracers_{""};  // knows which tracers ran
  std::map<std::string, analysis::SpanSurvey> surveys_;
  std::vector<analysis::SpanSurvey*> with_open_spans_;
  std::vector<std::optional<analysis::SpanSurvey*>> by_type_;
};

}  // namespace lookback::cli
