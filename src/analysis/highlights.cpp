#include "analysis/highlights.hpp"

#include <algorithm>
#include <tuple>

#include "model/builtin.hpp"

namespace lookback::analysis {
namespace {

// Explaining takes time for each span and each record, so their product is bounded.
constexpr std::uint64_t kMostExplainingSteps = 50'000'000;
constexpr std::uint64_t kFewestExplained = 4;
constexpr std::uint64_t kMostExplained = 100;
constexpr std::size_t kMostOpenNames = 8;

const std::string& name_in(const Highlight& highlight) {
  return highlight.span.record.view().type->name;
}

// The slowest of every name comes before the second of any. Then the furthest above its median.
std::vector<Highlight> take_slowest(Stats& stats) {
  // The longest waits are those of idle threads, so they come last.
  using Rank = std::tuple<bool, std::size_t, Duration>;
  std::vector<std::pair<Rank, model::KeptRecord*>> ranked;
  for (auto& [key, name] : stats.names) {
    if (name.slowest.empty()) continue;
    const Duration median = name.all.count != 0 ? name.all.durations.per_mille(500) : Duration{};
    for (std::size_t place = 0; place < name.slowest.size(); ++place)
      ranked.emplace_back(Rank{name.is_wait, place, median - name.slowest[place].duration()},
                          &name.slowest[place]);
  }
  std::ranges::stable_sort(ranked, {}, [](const auto& each) { return each.first; });
  // With tens of thousands of names, each gets fewer.
  constexpr std::size_t kMostListed = 20'000;
  ranked.resize(std::min(ranked.size(), std::max(kMostListed, stats.names.size())));
  std::vector<Highlight> ordered;
  ordered.reserve(ranked.size());
  for (const auto& [rank, span] : ranked) {
    const Duration duration = span->duration();
    ordered.push_back({{std::move(*span), duration}});
  }
  for (auto& [key, name] : stats.names) name.slowest = std::vector<model::KeptRecord>();
  return ordered;
}

}  // namespace

Highlights::Highlights(Stats& stats)
    : slowest_(take_slowest(stats)),
      most_explained_(std::clamp(kMostExplainingSteps / (stats.records + 1), kFewestExplained,
                                 kMostExplained)) {
  for (const auto& [key, name] : stats.names) {
    if (name.all.without_end == 0 || name.is_wait) continue;
    if (with_open_spans_.size() == kMostOpenNames) break;
    with_open_spans_.push_back(&surveys_.try_emplace(key.first, key.first).first->second);
  }
  for (std::size_t index = 0; index < std::min(slowest_.size(), most_explained_); ++index) {
    const EventType& type = *slowest_[index].span.record.view().type;
    if (model::role_of(type) != model::Role::wait) surveys_.try_emplace(type.name, type.name);
  }
}

std::vector<Source::Extent> Highlights::windows() const {
  std::vector<Source::Extent> windows;
  windows.reserve(slowest_.size());
  for (const Highlight& highlight : slowest_) {
    const Time end = highlight.span.record.time();
    windows.push_back({end - highlight.span.duration, end});
  }
  return windows;
}

SpanSurvey* Highlights::survey_of(const EventType& type) {
  if (type.index >= by_type_.size()) by_type_.resize(std::size_t{type.index} + 1);
  std::optional<SpanSurvey*>& known = by_type_[type.index];
  if (!known) {
    const auto found = surveys_.find(type.name);
    known = found != surveys_.end() ? &found->second : nullptr;
  }
  return *known;
}

void Highlights::observe(const state::Interval& interval) {
  recorded_.observe(interval);
  if (SpanSurvey* survey = survey_of(*interval.record->type)) survey->observe(interval);
}

void Highlights::consider(const state::Interval& selected) {
  if (selected.of != state::Interval::Of::open_span) return;
  if (SpanSurvey* survey = survey_of(*selected.record->type)) survey->consider(selected);
}

std::vector<Highlight> Highlights::explain(const stream::Trace& trace) {
  // An open span that is shorter than a finished one was only cut off by the end of the trace.
  std::vector<Highlight> all;
  for (const SpanSurvey* survey : with_open_spans_) {
    const auto& open = survey->longest_open();
    if (!open) continue;
    const auto is_slower = [&open](const Highlight& other) {
      return other.span.duration >= open->duration &&
             name_in(other) == open->record.view().type->name;
    };
    if (std::ranges::none_of(slowest_, is_slower)) all.push_back({*open});
  }
  const std::size_t most = all.size() + most_explained_;
  stream::append(all, std::move(slowest_));

  std::vector<Explanation> questions;
  std::vector<Highlight*> asked;
  for (std::size_t index = 0; index < std::min(all.size(), most); ++index) {
    const Record span = all[index].span.record.view();
    const SpanSurvey* const survey = survey_of(*span.type);
    if (survey == nullptr) continue;
    questions.push_back(question_about(*survey, all[index].span));
    asked.push_back(&all[index]);
  }
  answer(questions, trace, recorded_);
  for (std::size_t index = 0; index < asked.size(); ++index) {
    asked[index]->explanation = std::make_unique<Explanation>(std::move(questions[index]));
  }
  return all;
}

}  // namespace lookback::analysis
