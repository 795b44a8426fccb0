#include "analysis/breakdown.hpp"

#include <algorithm>

#include "analysis/histogram.hpp"
#include "analysis/verdict.hpp"
#include "base/durations.hpp"

namespace lookback::analysis {

// Past the limit, as with a span around all the functions of a program, the rest are one use.
void Breakdown::add(Uses& uses, const TimeUse& use, Duration time) {
  constexpr std::size_t kMostUses = 200;
  constexpr TimeUse kOthers{.child = "(other spans)"};
  auto known = std::ranges::find(uses, use, &Uses::value_type::first);
  if (known == uses.end() && uses.size() >= kMostUses && use != kOthers && use != TimeUse{})
    return add(uses, kOthers, time);
  if (known == uses.end()) known = uses.emplace(known, use, Duration{});
  known->second = base::plus(known->second, time);
}

Breakdown::Open* Breakdown::find(std::uint64_t number) {
  const auto found = open_.find(number);
  return found != open_.end() ? &found->second : nullptr;
}

void Breakdown::observe_begin(const Record& begin, const state::Kin& kin) {
  const model::Role role = model::role_of(begin);
  Open open{.is_resume = role == model::Role::resume, .idle_since = begin.time};
  // A span in another process runs while its caller waits, and that wait has the time already.
  if (role != model::Role::trace || !kin.flow_in) open.owner = kin.parent.value_or(0);
  Open* const parent = find(open.owner);
  if (parent != nullptr && parent->is_resume) open.owner = parent->owner;
  if (open.is_resume && parent != nullptr && parent->resumes++ == 0)
    add(parent->uses, {.is_queued = true}, base::between(parent->idle_since, begin.time));
  open_[kin.number] = std::move(open);
}

void Breakdown::observe(const state::Interval& interval) {
  const Record& record = *interval.record;
  latest_.clear();
  auto ended =
      interval.kin != nullptr ? open_.extract(interval.kin->number) : decltype(open_)::node_type();
  if (!ended || !record.duration) return;
  Open* const owner = find(ended.mapped().owner);
  if (ended.mapped().is_resume && owner != nullptr && --owner->resumes == 0)
    owner->idle_since = record.time;
  latest_ = std::move(ended.mapped().uses);
  Duration own = *record.duration;
  for (const auto& [use, time] : latest_) own -= std::min(own, time);
  add(latest_, {}, own);
  if (owner == nullptr || ended.mapped().is_resume) return;

  if (const auto wait = model::wait_begin_of(record))
    return add(owner->uses, {.wait = *waits_.insert(wait_title(state::awaited_in(*wait))).first},
               *record.duration);
  const bool is_transparent = model::role_of(record) == model::Role::trace;
  for (auto [use, time] : latest_) {
    if (is_transparent && use == TimeUse{}) continue;
    if (!is_transparent) {
      if (use.innermost.empty()) use.innermost = use.child;
      use.child = record.type->name;
    }
    add(owner->uses, use, time);
  }
}

void Breakdown::count(const Record& span) {
  constexpr std::uint32_t kBucketsInABand = 16;
  Band& band = bands_[span.type->name]
                     [Histogram::bucket_of(span.duration.value_or(Duration{})) / kBucketsInABand];
  ++band.count;
  for (const auto& [use, time] : latest_) add(band.uses, use, time);
}

std::map<TimeUse, double> Breakdown::mean_of(const std::string& name, double from,
                                             double to) const {
  std::map<TimeUse, double> means;
  const auto bands = bands_.find(name);
  if (bands == bands_.end()) return means;
  double all = 0;
  for (const auto& [number, band] : bands->second) all += static_cast<double>(band.count);
  double before = 0;
  for (const auto& [number, band] : bands->second) {
    const auto count = static_cast<double>(band.count);
    const double taken = std::min(before + count, to * all) - std::max(before, from * all);
    before += count;
    if (taken <= 0) continue;
    for (const auto& [use, time] : band.uses)
      means[use] += static_cast<double>(time.count()) / count * taken / ((to - from) * all);
  }
  return means;
}

}  // namespace lookback::analysis
