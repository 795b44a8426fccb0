#include "analysis/series.hpp"

#include <fmt/format.h>

#include <ctime>

#include "base/digits.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"
#include "state/intervals.hpp"

namespace lookback::analysis {
namespace {

Time start_of_step(Time time, Duration length) {
  const std::time_t seconds = base::SplitTime(time).seconds;
  std::tm local{};
  localtime_r(&seconds, &local);
  const Duration past =
      base::plus(time.time_since_epoch(), std::chrono::seconds(local.tm_gmtoff)) % length;
  return base::plus(time, past < Duration{} ? -(past + length) : -past);
}

class Series {
 public:
  Series(const StatsOptions& options, Duration length, stream::Period whole,
         const std::function<void(const SeriesStep&)>& take)
      : options_(options), length_(length), whole_(whole), take_(take), collector_(options) {}

  void take(const state::Interval& interval) {
    const Record& record = *interval.record;
    if (interval.of == state::Interval::Of::open_span) return;
    // Neither a loss nor a kept outlier shows that the source has all of its time.
    if (!from_ && record.type->kind != Kind::lost && !interval.is_kept) start(record.time);
    while (from_ && record.time <= whole_.until && base::between(*from_, record.time) >= length_)
      end_step();
    if (record.type->kind == Kind::lost) lost_until_ = std::max(lost_until_, loss_of(record).until);
    collector_.take(interval);
  }

  std::vector<std::string> finish() {
    for (bool is_last = !from_; !is_last; end_step())
      is_last = base::between(*from_, whole_.until) < length_;
    return caveats_of(for_caveats_, options_.by);
  }

 private:
  void start(Time first) {
    const auto steps =
        static_cast<std::uint64_t>(base::between(first, std::max(first, whole_.until)) / length_);
    if (steps >= kMaxSeriesSteps) {
      throw UsageError(fmt::format(
          "--every {} makes {} intervals of this source, and the most is {}: choose a longer one, "
          "or less time with --since and --until",
          base::duration_text(length_), base::count_text(steps + 1),
          base::count_text(kMaxSeriesSteps)));
    }
    from_ = start_of_step(first, length_);
  }

  void end_step() {
    const Time from = std::exchange(from_.value(), base::plus(from_.value(), length_));
    SeriesStep step{from, std::exchange(collector_, StatsCollector(options_)).finish()};
    const stream::Period covered = whole_.within({from, from_.value()});
    step.stats.cover({covered.from, std::max(covered.from, covered.until)});
    step.has_loss = lost_until_ >= from;
    for (const auto& [key, name] : step.stats.names) {
      NameStats& all = for_caveats_.names[key];
      all.kept += name.kept;
      if (!name.groups.empty()) all.groups.try_emplace("");
      if (name.other_groups) all.other_groups.emplace();
    }
    for_caveats_.records += step.stats.records;
    for_caveats_.losses.insert(step.stats.losses.begin(), step.stats.losses.end());
    take_(step);
  }

  const StatsOptions& options_;
  Duration length_;
  stream::Period whole_;
  const std::function<void(const SeriesStep&)>& take_;
  StatsCollector collector_;
  std::optional<Time> from_;
  Time lost_until_ = Time::min();
  Stats for_caveats_;
};

}  // namespace

stream::Remarks collect_series(const stream::Trace& trace, const stream::Selection& selection,
                               const StatsOptions& options, Duration length,
                               const std::function<void(const SeriesStep&)>& take) {
  const Source::Extent extent = trace.extent().value_or(Source::Extent{});
  const stream::TimeRange range = state::range_in(trace, selection);
  Series series(options, length,
                stream::Period{extent.first, extent.last}.within({range.since, range.until}), take);
  stream::Remarks remarks = state::read_intervals(
      trace, selection, [&series](const state::Interval& each) { series.take(each); },
      {.needs_stacks = false});
  stream::append(remarks.warnings, series.finish());
  return remarks;
}

}  // namespace lookback::analysis
