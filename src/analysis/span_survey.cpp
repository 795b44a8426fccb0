#include "analysis/span_survey.hpp"

#include <algorithm>
#include <utility>

#include "analysis/histogram.hpp"
#include "model/durations.hpp"
#include "model/keys.hpp"
#include "model/profiling.hpp"

namespace lookback::analysis {

void SpanSurvey::observe(const Record& record) {
  note_type(record);
  Process& process = processes_[model::process_key(record)];
  process.last = std::max(process.last, record.time);
  if (record.type->kind == Kind::lost && !model::is_from_kernel(record)) {
    process.lost_until = std::max({process.lost_until, record.time, loss_of(record).until});
  }
  if (!record.duration || record.type->name != name_) return;
  ++count_;
  Bucket& bucket = buckets_[Histogram::bucket_of(*record.duration)];
  if (bucket.count++ == 0) bucket.first.assign(record);
}

void SpanSurvey::consider(const Record& selected) {
  if (selected.type->pairing == Pairing::none || selected.type->name != name_) return;
  if (selected.duration) {
    if (slowest_ && slowest_->duration >= *selected.duration) return;
    slowest_ = Span{model::KeptRecord(selected), *selected.duration};
  } else if (selected.type->kind == Kind::begin) {
    Process& process = processes_[model::process_key(selected)];
    const bool is_first = !process.first_open || selected.time < process.first_open->time();
    if (is_first && process.lost_until <= selected.time) process.first_open.emplace(selected);
  }
}

// Only now is a process's last record known: it may be a later begin that is open too.
std::optional<SpanSurvey::Span> SpanSurvey::longest_open() const {
  std::optional<Span> longest;
  for (const auto& [key, process] : processes_) {
    if (!process.first_open) continue;
    const Duration duration = model::between(process.first_open->time(), process.last);
    if (!longest || duration > longest->duration)
      longest = Span{*process.first_open, duration, true};
  }
  return longest;
}

std::optional<SpanSurvey::Span> SpanSurvey::typical() const {
  std::uint64_t seen = 0;
  for (const auto& [number, bucket] : buckets_) {
    seen += bucket.count;
    if (seen * 2 >= count_) return Span{bucket.first, bucket.first.duration()};
  }
  return std::nullopt;
}

std::set<std::string> SpanSurvey::names() const {
  std::set<std::string> names;
  for (const auto& types : types_) {
    for (const EventType* type : types) {
      if (type != nullptr && type->pairing != Pairing::none) names.insert(type->name);
    }
  }
  return names;
}

Recorded SpanSurvey::recorded_in(const SourceLabel* source) const {
  const auto found = recorded_.find(source);
  return found != recorded_.end() ? found->second : Recorded{};
}

void SpanSurvey::note_type(const Record& record) {
  const EventType& type = *record.type;
  const std::size_t source = record.source != nullptr ? record.source->number : 0;
  if (source >= types_.size()) types_.resize(source + 1);
  std::vector<const EventType*>& seen = types_[source];
  if (type.index >= seen.size()) seen.resize(std::size_t{type.index} + 1);
  if (std::exchange(seen[type.index], &type) != nullptr) return;

  Recorded& recorded = recorded_[record.source];
  if (type.kind == Kind::sched) recorded.sched = true;
  if (type.name == model::kLockName) recorded.locks = true;
  if (type.kind != Kind::sample) return;
  const std::string_view event = model::text_in(record, "on");
  if (event == model::kCpuClock || event == "cycles") recorded.samples = true;
}

}  // namespace lookback::analysis
