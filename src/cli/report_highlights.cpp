#include "cli/report_highlights.hpp"

#include <algorithm>
#include <tuple>

#include "model/profiling.hpp"

namespace lookback::cli {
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
std::vector<Highlight> take_slowest(analysis::Stats& stats) {
  using Rank = std::tuple<bool, std::size_t, Duration>;
  std::multimap<Rank, Highlight> ranked;
  for (auto& [key, name] : stats.names) {
    if (name.slowest.empty()) continue;
    const Duration median = name.all.durations.per_mille(500);
    for (std::size_t place = 0; place < name.slowest.size(); ++place) {
      const model::KeptRecord& span = name.slowest[place];
      // The longest waits are those of idle threads.
      const bool is_wait = key.first == model::kLockName;
      ranked.emplace(Rank{is_wait, place, median - span.duration()},
                     Highlight{{span, span.duration()}});
    }
    name.slowest.clear();
  }
  std::vector<Highlight> ordered;
  ordered.reserve(ranked.size());
  for (auto& [rank, highlight] : ranked) ordered.push_back(std::move(highlight));
  return ordered;
}

}  // namespace

Highlights::Highlights(analysis::Stats& stats)
    : slowest_(take_slowest(stats)),
      most_explained_(std::clamp(kMostExplainingSteps / (stats.records + 1), kFewestExplained,
                                 kMostExplained)) {
  for (const auto& [key, name] : stats.names) {
    if (name.all.without_end == 0 || key.first == model::kLockName) continue;
    if (with_open_spans_.size() == kMostOpenNames) break;
    with_open_spans_.push_back(&surveys_.try_emplace(key.first, key.first).first->second);
  }
  for (std::size_t index = 0; index < std::min(slowest_.size(), most_explained_); ++index) {
    const std::string& name = name_in(slowest_[index]);
    if (name != model::kLockName) surveys_.try_emplace(name, name);
  }
}

std::vector<report::Window> Highlights::windows() const {
  std::vector<report::Window> windows;
  windows.reserve(slowest_.size());
  for (const Highlight& highlight : slowest_) {
    const Time end = highlight.span.record.time();
    windows.push_back({end - highlight.span.duration, end});
  }
  return windows;
}

analysis::SpanSurvey* Highlights::survey_of(const EventType& type) {
  if (type.index >= by_type_.size()) by_type_.resize(std::size_t{type.index} + 1);
  std::optional<analysis::SpanSurvey*>& known = by_type_[type.index];
  if (!known) {
    const auto found = surveys_.find(type.name);
    known = found != surveys_.end() ? &found->second : nullptr;
  }
  return *known;
}

void Highlights::observe(const Record& record) {
  tracers_.observe(record);
  // The length of an open span depends on all records, and everything else only on its name's.
  analysis::SpanSurvey* own = survey_of(*record.type);
  for (analysis::SpanSurvey* survey : with_open_spans_) {
    survey->observe(record);
    if (survey == own) own = nullptr;
  }
  if (own != nullptr) own->observe(record);
}

void Highlights::consider(const Record& selected) {
  if (selected.type->kind != Kind::begin) return;
  if (analysis::SpanSurvey* survey = survey_of(*selected.type)) survey->consider(selected);
}

std::vector<Highlight> Highlights::explain(const analysis::ReadAgain& read) {
  // An open span that is shorter than a finished one was only cut off by the end of the trace.
  std::vector<Highlight> all;
  for (const analysis::SpanSurvey* survey : with_open_spans_) {
    const auto open = survey->longest_open();
    if (!open) continue;
    const auto is_slower = [&open](const Highlight& other) {
      return other.span.duration >= open->duration &&
             name_in(other) == open->record.view().type->name;
    };
    if (std::ranges::none_of(slowest_, is_slower)) all.push_back({*open});
  }
  const std::size_t most = all.size() + most_explained_;
  all.insert(all.end(), slowest_.begin(), slowest_.end());

  std::vector<analysis::Explanation> questions;
  std::vector<Highlight*> asked;
  for (std::size_t index = 0; index < std::min(all.size(), most); ++index) {
    const Record span = all[index].span.record.view();
    const analysis::SpanSurvey* const survey = survey_of(*span.type);
    if (survey == nullptr) continue;
    questions.push_back(analysis::question_about(*survey, all[index].span));
    questions.back().recorded = tracers_.recorded_in(span.source);
    asked.push_back(&all[index]);
  }
  analysis::answer(questions, read);
  for (std::size_t index = 0; index < asked.size(); ++index) {
    asked[index]->explanation = std::move(questions[index]);
  }
  return all;
}

}  // namespace lookback::cli
