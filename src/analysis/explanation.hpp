// Why one span took as long as it did.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/clocks.hpp"
#include "analysis/comparison.hpp"
#include "analysis/path_account.hpp"
#include "analysis/span_survey.hpp"
#include "stream/selection.hpp"

namespace lookback::analysis {

struct Explanation {
  SpanSurvey::Span span;
  std::optional<SpanSurvey::Span> typical_span{};  // unless there is no other
  std::optional<Activity> typical{};
  std::uint64_t count = 0;  // of finished spans of the name
  bool is_unusual = false;  // much longer than the typical one

  Chain chain{};
  std::vector<Step> path{};
  // These two only from explain().
  std::optional<Comparison> comparison{};
  std::vector<ClockOffset> clocks{};
};

using stream::OpenPeer;

struct Question {
  std::string name;
  bool wants_open = false;   // the longest that has not ended, in place of the slowest
  std::string follow_key{};  // joins the spans that have the same value of it
  // Asked only if the path leads out of the sources.
  std::function<std::vector<OpenPeer>()> find_peers{};
  bool reads_all = false;  // even of a trace that could be sampled
};

struct Answer {
  std::optional<Explanation> explanation;
  std::vector<std::string> notes;  // without an explanation, the reason
  stream::Remarks remarks;
  std::vector<std::unique_ptr<stream::Trace>> peers;  // which the explanation points into
};

// Reads once to choose the spans, and once to keep what happened around them: see stream::Excerpts.
// `sources` is how the user would name the trace in another command.
Answer explain(const stream::Trace& trace, const stream::Selection& selection,
               const Question& question, const std::string& sources);

// The same in two steps, so that many spans share the readings. A question has no chain yet.
Explanation question_about(const SpanSurvey& survey, const SpanSurvey::Span& span);
void answer(std::vector<Explanation>& questions, const stream::Trace& trace,
            const Recordings& recorded);

}  // namespace lookback::analysis
