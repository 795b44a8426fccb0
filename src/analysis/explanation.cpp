#include "analysis/explanation.hpp"

#include <algorithm>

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
  Stretch stretch{{*record.origin, record.source}, from, from + span.duration};
  if (record.type->pairing == Pairing::thread) stretch.span = record.span;
  return stretch;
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

void follow_holders(Explanation& explanation, const ReadAgain& read) {
  std::vector<Link>& chain = explanation.chain;
  while (const Hold* hold = main_hold(chain.back().finding)) {
    const auto is_holder = [hold](const Link& link) {
      return link.activity.stretch.thread.origin.tid == hold->longest.thread.origin.tid;
    };
    explanation.is_deadlock = std::ranges::any_of(chain, is_holder);
    if (explanation.is_deadlock || chain.size() == kLongestChain) return;
    Activity activity = std::move(find_activities(*read(), {hold->longest}).front());
    Finding finding = finding_for(activity, {}, explanation.span.is_open);
    chain.push_back({std::move(activity), std::move(finding)});
  }
}

}  // namespace

Explanation explain(const SpanSurvey& survey, const SpanSurvey::Span& span, const ReadAgain& read) {
  Explanation explanation{.span = span, .count = survey.count()};
  std::vector<Stretch> stretches{stretch_of(span)};
  explanation.recorded = survey.recorded_in(stretches.front().thread.source);
  const std::optional<SpanSurvey::Span> typical = survey.typical();
  if (typical && survey.count() > (span.is_open ? 0U : 1U)) {
    explanation.typical_span = typical;
    explanation.is_unusual = span.duration - typical->duration > typical->duration / 2;
    stretches.push_back(stretch_of(*typical));
  }
  std::vector<Activity> activities = find_activities(*read(), stretches);
  if (activities.size() > 1) explanation.typical = activities.back();

  const Activity base = explanation.is_unusual ? activities.back() : Activity{};
  Finding finding = finding_for(activities.front(), base, span.is_open);
  explanation.chain.push_back({std::move(activities.front()), std::move(finding)});
  follow_holders(explanation, read);
  return explanation;
}

}  // namespace lookback::analysis
