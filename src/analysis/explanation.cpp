#include "analysis/explanation.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/inquiry.hpp"
#include "analysis/verdict.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"
#include "filter/mistake.hpp"
#include "model/keys.hpp"
#include "state/intervals.hpp"

namespace lookback::analysis {
namespace {

std::string why_none_in(const stream::TimeRange& range, const Source::Extent& extent,
                        const std::string& name) {
  const bool is_outside = range.since > extent.last || range.until < extent.first;
  return fmt::format("{}. The source covers {}, from {} to {}",
                     is_outside ? "the selected time holds no record"
                                : fmt::format("the selected time holds no span named '{}'", name),
                     base::duration_text(base::between(extent.first, extent.last)),
                     base::local_time_text(extent.first, base::Date::shown),
                     base::local_time_text(extent.last, base::Date::shown));
}

std::string why_none(const SpanSurvey& survey, const std::set<std::string>& names,
                     const Question& question, const std::string& sources) {
  const std::string& name = question.name;
  if (names.empty()) return fmt::format("there is no span named '{}', nor any other", name);
  if (!names.contains(name)) {
    return fmt::format(
        "there is no span named '{}': the nearest name is '{}', and 'lookback stats {}' lists them "
        "all",
        name, *filter::nearest(name, names), sources);
  }
  if (question.wants_open)
    return fmt::format("no selected span named '{}' is known to be open", name);
  if (survey.count() == 0)
    return fmt::format("no span named '{}' has both its begin and its end here", name);
  return fmt::format("the selection leaves out every span named '{}'", name);
}

std::string why_no_span(const stream::Trace& trace, const stream::Selection& selection,
                        const SpanSurvey& survey, const Recordings& recorded,
                        const Question& question, const std::string& sources) {
  const stream::TimeRange range = state::range_in(trace, selection);
  // The reading ends at --until, so without it a name that was not seen is not in the source.
  const bool may_exist = selection.until || recorded.span_names().contains(question.name);
  const bool is_for_a_time =
      (selection.since || selection.until) && may_exist && !survey.has_any_since(range.since);
  const auto extent = is_for_a_time ? trace.extent() : std::nullopt;
  return extent ? why_none_in(range, *extent, question.name)
                : why_none(survey, recorded.span_names(), question, sources);
}

// An outline has the slowest span of each slice of time, so it answers for whole slices of a
// selection that goes by time alone.
stream::Interest interest_in(const stream::Sampling& sampling, const stream::Selection& selection,
                             const stream::TimeRange& range) {
  std::vector<stream::Period> periods = sampling.periods;
  if (!sampling.is_whole && (!selection.filter.empty() || !selection.channel.empty() ||
                             !selection.events.empty() || selection.last)) {
    periods.push_back({range.since, range.until});
  }
  for (const Time edge : {range.since, range.until}) periods.push_back({edge, edge});
  return {.periods = stream::Periods(std::move(periods))};
}

// Each span that is compared costs a reading of all that happened around it. Gives how many of the
// typical ones to explain, and drops the least slow of the others.
std::size_t fit_to_budget(SpanGroups::Chosen& chosen, double records_a_second) {
  constexpr double kMostRecords = 3e6;
  constexpr double kInBlocksAround = 60e3;
  constexpr std::size_t kFewest = SpanGroups::kFewestSlowest;
  double records = 0;
  std::size_t count = 0;
  for (; count < chosen.slowest.size() && (count < kFewest || records < kMostRecords); ++count) {
    const std::chrono::duration<double> time =
        stream::Excerpts::time_read_for(chosen.slowest[count].duration);
    records += time.count() * records_a_second + kInBlocksAround;
  }
  chosen.slowest.resize(count);
  return std::max(count / 2, kFewest);
}

// The places in an Inquiry of a question's span and of its typical one.
struct Asked {
  std::size_t span;
  std::optional<std::size_t> typical;
};

Asked ask(Inquiry& inquiry, const Explanation& question) {
  return {inquiry.add(question.span, Inquiry::Depth::path),
          question.typical_span
              ? std::optional(inquiry.add(*question.typical_span, Inquiry::Depth::cause))
              : std::nullopt};
}

void fill(Explanation& explanation, const Inquiry& inquiry, const Asked& asked) {
  if (asked.typical)
    explanation.typical = inquiry.chain_of(*asked.typical, {}).links.front().activity;
  const Activity base =
      explanation.is_unusual ? explanation.typical.value_or(Activity{}) : Activity{};
  explanation.chain = inquiry.chain_of(asked.span, base);
  explanation.path = inquiry.path_of(asked.span);
}

std::vector<Finding> findings_of(const Inquiry& inquiry, const std::vector<std::size_t>& places,
                                 const Activity& base) {
  std::vector<Finding> findings;
  findings.reserve(places.size());
  for (const std::size_t place : places)
    findings.push_back(inquiry.chain_of(place, base).links.front().finding);
  return findings;
}

void add_notes(Answer& result, const Inquiry& inquiry, const Question& question,
               const SpanSurvey& survey) {
  if (!result.explanation) return;
  const Explanation& explanation = *result.explanation;
  result.notes = caveats_of(explanation);
  stream::append(result.notes, inquiry.notes());
  for (const ClockOffset& clock : explanation.clocks) result.notes.push_back(clock_text(clock));
  if (const auto& open = survey.longest_open();
      open && open->duration > explanation.span.duration) {
    result.notes.push_back(
        fmt::format("Another {} had not ended after {}. --open explains that one.", question.name,
                    base::duration_text(open->duration)));
  }
}

}  // namespace

Explanation question_about(const SpanSurvey& survey, const SpanSurvey::Span& span) {
  Explanation explanation{.span = span, .count = survey.count()};
  const std::optional<SpanSurvey::Span> typical = survey.typical();
  if (typical && survey.count() > (span.is_open || span.is_kept ? 0U : 1U)) {
    explanation.typical_span = typical;
    explanation.is_unusual = span.duration - typical->duration > typical->duration / 2;
  }
  return explanation;
}

void answer(std::vector<Explanation>& questions, const stream::Trace& trace,
            const Recordings& recorded) {
  if (questions.empty()) return;
  Inquiry inquiry(trace, recorded, recorded.clocks().offsets(trace, 0));
  std::vector<Asked> asked;
  asked.reserve(questions.size());
  for (const Explanation& question : questions) asked.push_back(ask(inquiry, question));
  inquiry.run();
  for (std::size_t at = 0; at < questions.size(); ++at) fill(questions[at], inquiry, asked[at]);
}

Answer explain(const stream::Trace& trace, const stream::Selection& selection,
               const Question& question, const std::string& sources) {
  SpanSurvey survey(question.name);
  SpanGroups groups;
  Recordings recorded(question.follow_key);
  Answer result;
  const auto tap = [&](const state::Interval& interval) {
    recorded.observe(interval);
    survey.observe(interval);
  };
  const auto consider = [&](const state::Interval& interval) {
    survey.consider(interval);
    if (survey.is_about(*interval.record)) groups.consider(interval);
  };
  const stream::TimeRange range = state::range_in(trace, selection);
  const std::optional<stream::Sampling> sampling =
      question.reads_all ? std::nullopt : trace.sample(question.name, range.until);
  result.remarks = state::read_intervals(
      trace, selection, consider,
      {.needs_stacks = false,
       .tap = tap,
       .interest = sampling ? interest_in(*sampling, selection, range) : stream::Interest{}});
  const auto& span =
      question.wants_open || !survey.slowest() ? survey.longest_open() : survey.slowest();
  if (!span) {
    result.notes = {why_no_span(trace, selection, survey, recorded, question, sources)};
    return result;
  }
  Explanation& explanation = result.explanation.emplace(question_about(survey, *span));
  explanation.clocks =
      recorded.clocks().offsets(trace, model::number_of(span->record.view().source));
  Inquiry inquiry(trace, recorded, explanation.clocks, question.follow_key);
  const Asked asked = ask(inquiry, explanation);
  SpanGroups::Chosen chosen = span->is_open ? SpanGroups::Chosen{} : groups.choose();
  const std::size_t most_typical = sampling && !sampling->is_whole
                                       ? fit_to_budget(chosen, sampling->records_a_second)
                                       : SpanGroups::kMostTypicalExplained;
  std::vector<std::size_t> slowest;
  std::vector<std::size_t> typical;
  for (const SpanSurvey::Span& each : chosen.slowest)
    slowest.push_back(inquiry.add(each, Inquiry::Depth::cause));
  for (const SpanSurvey::Span& each :
       std::span(chosen.typical).first(std::min(chosen.typical.size(), most_typical)))
    typical.push_back(inquiry.add(each, Inquiry::Depth::cause));
  result.peers = inquiry.run(question.find_peers);
  fill(explanation, inquiry, asked);
  if (!slowest.empty()) {
    std::vector<Activity> usual;
    usual.reserve(typical.size());
    for (const std::size_t place : typical)
      usual.push_back(inquiry.chain_of(place, {}).links.front().activity);
    explanation.comparison = compare(
        chosen, findings_of(inquiry, slowest, explanation.typical.value_or(Activity{})), usual);
  }
  add_notes(result, inquiry, question, survey);
  if (sampling && !sampling->is_whole) {
    explanation.count = sampling->records / 2;
    result.notes.emplace_back(
        "The trace is large, so its index and a sample were read. The span that is explained is "
        "exact. The count, the median and the comparison are estimates, unless you add "
        "--read-all.");
  }
  return result;
}

}  // namespace lookback::analysis
