#include "analysis/explanation.hpp"

#include <algorithm>

#include "model/durations.hpp"

namespace lookback::analysis {
namespace {

constexpr std::size_t kLongestChain = 6;
// A fault costs about a microsecond, so fewer or rarer ones than this explain little.
constexpr std::uint64_t kFewestFaults = 100;
constexpr Duration kRarestFaults = std::chrono::microseconds(25);

// A span that crosses threads is followed on the thread that ended it.
Stretch stretch_of(const SpanSurvey::Span& span) {
  const Record record = span.record.view();
  const Time from = span.is_open ? record.time : record.time - span.duration;
  Stretch stretch{{*record.origin, record.source}, from, model::plus(from, span.duration)};
  if (record.type->pairing == Pairing::thread) stretch.span = record.span;
  return stretch;
}

bool is_same(const Stretch& a, const Stretch& b) {
  return a.from == b.from && a.until == b.until && a.span == b.span &&
         a.thread.source == b.thread.source && a.thread.origin == b.thread.origin;
}

// `activity` has a part.
const SpanPart& part_of_excess(const Activity& activity, const Activity& base, State state) {
  const auto excess = [&](const SpanPart& part) {
    const auto same = std::ranges::find(base.parts, part.path, &SpanPart::path);
    return part.time[state] - (same != base.parts.end() ? same->time[state] : Duration{});
  };
  return *std::ranges::max_element(activity.parts, {}, excess);
}

Finding largest_excess(const Activity& activity, const Activity& base) {
  if (activity.parts.empty()) return {};
  const State state = std::ranges::max(
      kStates, {}, [&](State each) { return activity.time[each] - base.time[each]; });
  const SpanPart& part = part_of_excess(activity, base, state);
  Finding finding{state, activity.time[state], part.path, part.time[state]};
  const std::uint64_t faults = activity.page_faults.total;
  finding.by_page_faults = (state == State::running || state == State::unknown) &&
                           faults >= 2 * base.page_faults.total + kFewestFaults &&
                           faults >= static_cast<std::uint64_t>(finding.time / kRarestFaults);
  if (state != State::lock && state != State::condition) return finding;
  const auto wait = std::ranges::find_if(activity.waits, [state](const LockWait& each) {
    return each.lock.is_condition() == (state == State::condition);
  });
  if (wait != activity.waits.end()) finding.wait = *wait;
  return finding;
}

// What has not ended is explained by the wait that it is still in, however short that was so far.
Finding finding_for(const Activity& activity, const Activity& base, bool is_open) {
  const auto wait = std::ranges::find(activity.waits, activity.last_lock, &LockWait::lock);
  if (!is_open || wait == activity.waits.end()) return largest_excess(activity, base);
  return {.state = activity.last_state,
          .time = activity.time[activity.last_state],
          .path = activity.last_path,
          .time_in_path = activity.time[activity.last_state],
          .wait = *wait};
}

// A holder that accounts for little of the wait is no culprit.
const Hold* main_hold(const Finding& finding) {
  if (!finding.wait || finding.wait->holds.empty()) return nullptr;
  const Hold& hold = finding.wait->holds.front();
  return hold.total >= finding.wait->total / 4 ? &hold : nullptr;
}

// The stretch of the next holder in the chain, unless the chain ends here.
const Stretch* next_holder(Explanation& explanation) {
  const std::vector<Link>& chain = explanation.chain;
  const Hold* const hold = main_hold(chain.back().finding);
  if (hold == nullptr) return nullptr;
  explanation.is_deadlock = std::ranges::any_of(chain, [hold](const Link& link) {
    return link.activity.stretch.thread.origin.tid == hold->longest.thread.origin.tid;
  });
  return explanation.is_deadlock || chain.size() == kLongestChain ? nullptr : &hold->longest;
}

void follow_holders(std::vector<Explanation>& explanations, const ReadAgain& read) {
  for (;;) {
    std::vector<Explanation*> waiting;
    std::vector<Stretch> stretches;
    for (Explanation& explanation : explanations) {
      if (const Stretch* const stretch = next_holder(explanation)) {
        waiting.push_back(&explanation);
        stretches.push_back(*stretch);
      }
    }
    if (waiting.empty()) return;
    std::vector<Activity> activities = find_activities(*read(), stretches);
    for (std::size_t index = 0; index < waiting.size(); ++index) {
      Finding finding = finding_for(activities[index], {}, waiting[index]->span.is_open);
      waiting[index]->chain.push_back({std::move(activities[index]), std::move(finding)});
    }
  }
}

}  // namespace

Explanation question_about(const SpanSurvey& survey, const SpanSurvey::Span& span) {
  Explanation explanation{.span = span, .count = survey.count()};
  explanation.recorded = survey.recorded_in(span.record.view().source);
  const std::optional<SpanSurvey::Span> typical = survey.typical();
  if (typical && survey.count() > (span.is_open ? 0U : 1U)) {
    explanation.typical_span = typical;
    explanation.is_unusual = span.duration - typical->duration > typical->duration / 2;
  }
  return explanation;
}

void answer(std::vector<Explanation>& questions, const ReadAgain& read) {
  std::vector<Stretch> stretches;
  std::vector<std::size_t> typical_places;
  stretches.reserve(questions.size());
  for (const Explanation& question : questions) stretches.push_back(stretch_of(question.span));
  for (const Explanation& question : questions) {
    if (!question.typical_span) continue;
    // Each stretch costs time for every record, and spans of one name share their typical one.
    const Stretch typical = stretch_of(*question.typical_span);
    const auto same = std::ranges::find_if(
        stretches, [&typical](const Stretch& other) { return is_same(other, typical); });
    typical_places.push_back(static_cast<std::size_t>(same - stretches.begin()));
    if (same == stretches.end()) stretches.push_back(typical);
  }
  const std::vector<Activity> activities = find_activities(*read(), stretches);

  auto typical_place = typical_places.begin();
  for (std::size_t index = 0; index < questions.size(); ++index) {
    Explanation& explanation = questions[index];
    if (explanation.typical_span) explanation.typical = activities[*typical_place++];
    const Activity base =
        explanation.is_unusual ? explanation.typical.value_or(Activity{}) : Activity{};
    explanation.chain.push_back(
        {activities[index], finding_for(activities[index], base, explanation.span.is_open)});
  }
  follow_holders(questions, read);
}

Explanation explain(const SpanSurvey& survey, const SpanSurvey::Span& span, const ReadAgain& read) {
  std::vector<Explanation> one{question_about(survey, span)};
  answer(one, read);
  return std::move(one.front());
}

}  // namespace lookback::analysis
