#include "analysis/difference.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/units.hpp"
#include "state/intervals.hpp"

namespace lookback::analysis {
namespace {

std::vector<Cause> causes_of(const RunFigures& earlier, const RunFigures& later,
                             const std::string& name, const FigureChange& change) {
  constexpr std::size_t kMostCauses = 3;
  constexpr int kSmallestShare = 5;
  if (change.is != FigureChange::Is::slower && change.is != FigureChange::Is::faster) return {};
  // The spans around a percentile, without the rare ones far above it.
  const double share = change.figure.per_mille / 1000.0;
  const bool is_percentile = change.figure.is == Figure::Is::percentile;
  const double from = is_percentile ? share - (1 - share) / 4 : 0;
  const double to = is_percentile ? share + (1 - share) / 4 : 1;
  std::map<TimeUse, Cause> by_use;
  for (const auto& [use, mean] : earlier.breakdown.mean_of(name, from, to))
    by_use[use].earlier = Duration(std::llround(mean));
  for (const auto& [use, mean] : later.breakdown.mean_of(name, from, to))
    by_use[use].later = Duration(std::llround(mean));
  const auto weight = [&change](const Cause& cause) {
    return change.is == FigureChange::Is::slower ? cause.later - cause.earlier
                                                 : cause.earlier - cause.later;
  };
  std::vector<Cause> causes;
  for (const auto& [use, cause] : by_use) causes.push_back({use, cause.earlier, cause.later});
  std::ranges::stable_sort(causes, std::greater(), weight);
  const Duration least = causes.empty() ? Duration{} : weight(causes.front()) / kSmallestShare;
  std::erase_if(causes,
                [&](const Cause& cause) { return weight(cause) <= std::max(least, Duration{}); });
  causes.resize(std::min(causes.size(), kMostCauses));
  return causes;
}

SpanDifference span_difference(const RunFigures& earlier, const RunFigures& later,
                               const std::string& name) {
  const Histogram* const before = earlier.durations_of(name);
  const Histogram* const after = later.durations_of(name);
  SpanDifference span{name, before != nullptr ? before->count() : 0,
                      after != nullptr ? after->count() : 0};
  if (before == nullptr || after == nullptr) return span;
  for (const Figure figure :
       {Figure::percentile(500), Figure::percentile(900), Figure::percentile(990),
        Figure{Figure::Is::mean}, Figure{Figure::Is::max}}) {
    const FigureChange change = change_of(earlier, later, name, figure);
    span.changes.emplace_back(change, causes_of(earlier, later, name, change));
  }
  return span;
}

}  // namespace

const Histogram* RunFigures::durations_of(const std::string& name) const {
  const auto found = stats.names.find({name, Kind::end});
  return found != stats.names.end() && found->second.all.count != 0 ? &found->second.all.durations
                                                                    : nullptr;
}

RunFigures read_run(const stream::Trace& trace, const stream::Selection& selection,
                    const StatsOptions& options, stream::Remarks& remarks) {
  if (selection.last) throw UsageError("--last does not go with --diff: use --since");
  RunFigures run;
  StatsCollector collector(options);
  const auto take = [&](const state::Interval& interval) {
    const Record& record = *interval.record;
    collector.take(interval);
    if (!record.duration || interval.is_kept) return;
    run.spreads[record.type->name].add(*record.duration);
    run.breakdown.count(record);
  };
  const auto tap = [&run](const state::Interval& interval) {
    run.breakdown.observe(interval);
    run.sees_waits = run.sees_waits || model::role_of(*interval.record) == model::Role::wait ||
                     model::is_from_profile_library(*interval.record);
  };
  const stream::TimeRange range = state::range_in(trace, selection);
  remarks = state::read_intervals(
      trace, selection, take,
      {.needs_stacks = false,
       .kinship = true,
       .tap = tap,
       .tap_begin = [&run](const Record& begin,
                           const state::Kin* kin) { run.breakdown.observe_begin(begin, *kin); },
       .interest = stream::interest_of({}, range)});
  run.stats = collector.finish();
  return run;
}

FigureChange change_of(const RunFigures& earlier, const RunFigures& later, const std::string& name,
                       Figure figure) {
  const Histogram& before = *earlier.durations_of(name);
  const Histogram& after = *later.durations_of(name);
  FigureChange change{figure, figure.of(before), figure.of(after)};
  const std::optional<Bounds> was = earlier.spreads.at(name).bounds_of(figure, before);
  const std::optional<Bounds> is = later.spreads.at(name).bounds_of(figure, after);
  if (!was || !is) return change;
  const bool has_risen = change.later >= change.earlier;
  const double gap = has_risen ? is->low - was->high : was->low - is->high;
  const double size = std::abs(static_cast<double>((change.later - change.earlier).count()));
  change.is = gap <= 0    ? FigureChange::Is::noise
              : has_risen ? FigureChange::Is::slower
                          : FigureChange::Is::faster;
  change.noise = (size - gap) / std::max(static_cast<double>(change.earlier.count()), 1.0);
  return change;
}

Difference difference_of(const RunFigures& earlier, const RunFigures& later) {
  std::map<std::pair<std::string, Kind>, CountDifference> names;
  for (const auto& [key, name] : earlier.stats.names) names[key].earlier = name.all.count;
  for (const auto& [key, name] : later.stats.names) names[key].later = name.all.count;
  Difference difference;
  for (const auto& [key, counts] : names) {
    const auto is_built_in = [&key = key](const RunFigures& run) {
      const auto found = run.stats.names.find(key);
      return found != run.stats.names.end() &&
             (found->second.is_wait || found->second.all.is_evidence);
    };
    // Waits of all kinds together say nothing. They appear as causes.
    if (is_built_in(earlier) || is_built_in(later) || key.first.ends_with(model::kResumeSuffix))
      continue;
    if (key.second == Kind::end) {
      difference.spans.push_back(span_difference(earlier, later, key.first));
    } else {
      difference.others.push_back({key.first, key.second, counts.earlier, counts.later});
    }
  }
  for (const auto& [which, run] : {std::pair{"earlier", &earlier}, {"later", &later}}) {
    if (run->stats.lost() != 0) {
      difference.caveats.push_back(fmt::format("the {} run has {}, so its figures are of the rest",
                                               which, base::losses_text(run->stats.losses)));
    }
  }
  if (earlier.sees_waits != later.sees_waits) {
    difference.caveats.push_back(fmt::format(
        "only the {} run has recorded waits. In the other, waiting counts as a span's own time",
        earlier.sees_waits ? "earlier" : "later"));
  }
  return difference;
}

std::string change_text(double earlier, double later) {
  if (earlier == later) return "0%";
  if (earlier == 0) return "from 0";
  const double times = later / earlier;
  if (times >= 2) return fmt::format("{:.{}f}×", times, times < 10 ? 1 : 0);
  const double per_cent = (later - earlier) / std::abs(earlier) * 100;
  return fmt::format("{:+.{}f}%", per_cent, std::abs(per_cent) < 10 ? 1 : 0);
}

}  // namespace lookback::analysis
