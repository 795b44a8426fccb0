// Why one span took as long as it did.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/activity.hpp"
#include "analysis/span_survey.hpp"

namespace lookback::analysis {

// The part of an activity that accounts for most of it, or for most of its excess over another.
struct Finding {
  State state = State::unknown;
  Duration time{};                  // in that state
  std::vector<std::string> path{};  // where most of it was spent
  Duration time_in_path{};
  bool by_page_faults = false;
  std::optional<LockWait> wait{};
};

struct Link {
  Activity activity;
  Finding finding;
};

struct Explanation {
  SpanSurvey::Span span;
  std::optional<SpanSurvey::Span> typical_span{};  // unless there is no other
  std::optional<Activity> typical{};
  std::uint64_t count = 0;  // of finished spans of the name
  bool is_unusual = false;  // much longer than the typical one
  Recorded recorded{};

  // The span's own thread, then the holder of the lock that it waited for, then the holder of the
  // lock that this one waited for, and so on. The last is the culprit.
  std::vector<Link> chain{};
  bool is_deadlock = false;  // the last waits for one before it
};

// Gives all records from the start, with durations.
using ReadAgain = std::function<std::unique_ptr<Source>()>;

// Reads once for the two spans, and once more for each holder.
Explanation explain(const SpanSurvey& survey, const SpanSurvey::Span& span, const ReadAgain& read);

// The same in two steps, so that many spans share those readings. A question has no chain yet.
Explanation question_about(const SpanSurvey& survey, const SpanSurvey::Span& span);
void answer(std::vector<Explanation>& questions, const ReadAgain& read);

}  // namespace lookback::analysis
