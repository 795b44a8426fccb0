#include "analysis/span_survey.hpp"

#include <algorithm>
#include <utility>

#include "analysis/histogram.hpp"
#include "base/durations.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"

namespace lookback::analysis {

void Recordings::observe(const state::Interval& interval) {
  const Record& record = *interval.record;
  if (record.source != nullptr) clocks_.observe(interval);
  const EventType& type = *record.type;
  const std::size_t number = model::number_of(record.source);
  if (number >= sources_.size()) sources_.resize(number + 1);
  auto& [seen, recorded] = sources_[number];
  if (type.index >= seen.size()) seen.resize(std::size_t{type.index} + 1);
  if (seen[type.index]) return;
  seen[type.index] = true;
  if (type.pairing != Pairing::none) span_names_.insert(type.name);
  const std::optional<model::Sample> sample = model::sample_of(record);
  recorded.sched |= model::role_of(type) == model::Role::sched;
  recorded.locks |= model::role_of(type) == model::Role::wait;
  recorded.evidence |= model::is_from_profile_library(record) && type.kind != Kind::lost;
  recorded.samples |= sample && sample->shows_cpu_use();
}

Recorded Recordings::in(const SourceLabel* source) const {
  const std::size_t number = model::number_of(source);
  return number < sources_.size() ? sources_[number].recorded : Recorded{};
}

void SpanSurvey::observe(const state::Interval& interval) {
  const Record& record = *interval.record;
  if (!is_about(record)) return;
  latest_ = std::max(latest_.value_or(record.time), record.time);
  if (!record.duration || interval.is_kept || interval.is_from_outline) return;
  ++count_;
  Bucket& bucket = buckets_[Histogram::bucket_of(*record.duration)];
  if (bucket.count++ == 0) bucket.first.assign(record);
}

void SpanSurvey::consider(const state::Interval& selected) {
  const bool is_open = selected.of == state::Interval::Of::open_span && !selected.ends_in_loss;
  if (!is_about(*selected.record) || (!is_open && selected.of != state::Interval::Of::span)) return;
  std::optional<Span>& longest = is_open ? longest_open_ : slowest_;
  const Duration duration = base::between(selected.from, selected.until);
  if (longest && longest->duration >= duration) return;
  longest = Span{model::KeptRecord(*selected.record), duration, is_open, selected.is_kept};
}

std::optional<SpanSurvey::Span> SpanSurvey::typical() const {
  std::uint64_t seen = 0;
  for (const auto& [number, bucket] : buckets_) {
    seen += bucket.count;
    if (seen * 2 >= count_) return Span{bucket.first, bucket.first.duration()};
  }
  return std::nullopt;
}

}  // namespace lookback::analysis
