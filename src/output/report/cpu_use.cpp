#include "output/report/cpu_use.hpp"

#include <algorithm>
#include <numeric>

#include "base/durations.hpp"
#include "model/keys.hpp"
#include "model/views.hpp"

namespace lookback::output::report {

void CpuUse::take(const state::Interval& interval) {
  const Record& record = *interval.record;
  if (model::role_of(record) == model::Role::none) return;
  if (const auto change = model::switch_of(record)) {
    if (change->state == model::SchedState::running)
      add(record, kSwitches, interval.from, interval.until,
          base::between(interval.from, interval.until));
  } else if (const auto usage = model::usage_of(record)) {
    add(record, kUsage, usage->from, usage->until, usage->running);
  } else if (const auto sample = model::sample_of(record); sample && sample->is_in_nanoseconds()) {
    const Duration period(static_cast<Duration::rep>(sample->period & INT64_MAX));
    add(record, kSamples, base::plus(record.time, -period), record.time, period);
  }
}

void CpuUse::add(const Record& record, Basis basis, Time from, Time until, Duration running) {
  if (running <= Duration{}) return;
  Duration& total = totals_[model::process_key(record)][basis];
  total = base::plus(total, running);
  const auto place_of = [this](Time time) {
    return static_cast<double>(base::between(extent_.first, time).count()) * kBins /
           (static_cast<double>(base::between(extent_.first, extent_.last).count()) + 1);
  };
  const double left = place_of(from);
  const double right = place_of(until);
  if (right <= std::max(left, 0.0) || left >= kBins) return;
  std::vector<double>& bins = bins_[basis];
  bins.resize(kBins);
  for (auto bin = static_cast<std::size_t>(std::max(left, 0.0));
       bin < kBins && static_cast<double>(bin) < right; ++bin) {
    const auto start = static_cast<double>(bin);
    bins[bin] += static_cast<double>(running.count()) *
                 (std::min(right, start + 1) - std::max(left, start)) / (right - left);
  }
}

// Usage is written only around spans, so it is used only if it has seen most of what samples have.
CpuUse::Total CpuUse::of(std::uint32_t process) const {
  const auto known = totals_.find(process);
  if (known == totals_.end()) return {};
  const auto& [switches, usage, samples] = known->second;
  if (switches != Duration{}) return {switches, "switches"};
  return usage >= samples / 10 * 9 ? Total{usage, "usage"} : Total{samples, "samples"};
}

std::vector<double> CpuUse::busy() const {
  const auto sum = [](const std::vector<double>& bins) {
    return std::accumulate(bins.begin(), bins.end(), 0.0);
  };
  std::vector<double> bins = is_exact()                                         ? bins_[kSwitches]
                             : sum(bins_[kUsage]) >= 0.9 * sum(bins_[kSamples]) ? bins_[kUsage]
                                                                                : bins_[kSamples];
  const double length = static_cast<double>(base::between(extent_.first, extent_.last).count()) + 1;
  for (double& bin : bins) bin *= kBins / length;
  return bins;
}

}  // namespace lookback::output::report
