#include "analysis/unusual_spans.hpp"

#include <algorithm>
#include <utility>

#include "base/durations.hpp"
#include "model/keys.hpp"

namespace lookback::analysis {
namespace {

bool is_inside(const SpanSurvey::Span& inner, const SpanSurvey::Span& outer) {
  const Record in = inner.record.view();
  const Record out = outer.record.view();
  const Time from = model::start_of(in);
  return model::thread_key(in) == model::thread_key(out) && from >= model::start_of(out) &&
         base::plus(from, inner.duration) <= base::plus(model::start_of(out), outer.duration) &&
         out.type->pairing == Pairing::thread && inner.duration > outer.duration / 2;
}

}  // namespace

void UnusualSpans::observe(const state::Interval& interval) {
  recorded_.observe(interval);
  if (SpanSurvey* const survey = survey_for(*interval.record)) survey->observe(interval);
}

void UnusualSpans::consider(const state::Interval& selected) {
  SpanSurvey* const survey = survey_for(*selected.record);
  if (survey == nullptr) return;
  survey->consider(selected);
  slowest_.take(selected);
}

UnusualSpans::Found UnusualSpans::take() {
  const Stats stats = std::exchange(slowest_, StatsCollector({.slowest = most_ + 1})).finish();
  std::vector<Explanation> candidates;
  for (const auto& [key, name] : stats.names) {
    const SpanSurvey& survey = surveys_.at(key.first);
    std::vector<SpanSurvey::Span> spans;
    if (const auto& open = survey.longest_open()) spans.push_back(*open);
    for (const model::KeptRecord& span : name.slowest) spans.push_back({span, span.duration()});
    for (const SpanSurvey::Span& span : spans) {
      Explanation question = question_about(survey, span);
      if (is_unusual(question)) candidates.push_back(std::move(question));
    }
  }
  std::ranges::stable_sort(candidates, std::greater(),
                           [](const Explanation& each) { return each.span.duration; });
  Found found;
  for (Explanation& candidate : candidates) {
    // One stall makes every span around it slow.
    const auto is_same_stall = [&candidate](const Explanation& other) {
      return is_inside(candidate.span, other.span);
    };
    if (std::ranges::any_of(found.questions, is_same_stall)) continue;
    found.has_more = found.questions.size() == most_;
    if (found.has_more) break;
    found.questions.push_back(std::move(candidate));
  }
  return found;
}

bool UnusualSpans::is_unusual(const Explanation& question) const {
  if (!least_excess_) return true;
  const Duration typical =
      question.typical_span ? question.typical_span->duration : Duration::max();
  return question.span.duration / 3 >= typical &&
         question.span.duration - typical >= *least_excess_;
}

SpanSurvey* UnusualSpans::survey_for(const Record& record) {
  const EventType& type = *record.type;
  // The others stand for a part of some span of the program's own.
  const model::Role role = model::role_of(type);
  if (type.pairing == Pairing::none || role == model::Role::wait || role == model::Role::resume ||
      role == model::Role::trace)
    return nullptr;
  return &surveys_.try_emplace(type.name, type.name).first->second;
}

}  // namespace lookback::analysis
