#include "otlp/export.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "otlp/reading.hpp"
#include "state/intervals.hpp"

namespace lookback::otlp {
namespace {

constexpr std::size_t kMostVerdicts = 200;

// A tree reaches as far outside the selected time as the spans that are open at its two ends.
stream::Part part_with_trees(const stream::Trace& trace, const stream::TimeRange& range) {
  stream::Period reach{range.since, range.until};
  if (trace.index() != stream::Index::outline || reach.from > reach.until) return {};
  const stream::Periods edges({{range.since, range.since}, {range.until, range.until}});
  if (range.since != Time::min() || range.until != Time::max()) {
    state::read_intervals(
        trace, {},
        [&](const state::Interval& interval) {
          if (interval.until < range.since || interval.from > range.until ||
              model::role_of(*interval.record) == model::Role::wait)
            return;
          reach = {std::min(reach.from, interval.from), std::max(reach.until, interval.until)};
        },
        {.needs_stacks = false, .interest = stream::Interest{.periods = edges}});
  }
  return {.interest = {.periods = stream::Periods({reach})}};
}

}  // namespace

Sent export_trees(const stream::Trace& trace, const stream::Selection& selection,
                  const Settings& settings, std::vector<std::string> hosts) {
  Batches batches(settings, From::stored, std::move(hosts));
  const stream::TimeRange range = state::range_with_last(trace, selection);
  const stream::Part part = part_with_trees(trace, range);
  const bool picks_all = selection.events.empty() && selection.filter.empty() &&
                         selection.channel.empty() && range.since == Time::min() &&
                         range.until == Time::max();

  std::unordered_set<TraceId, HashOfTrace> picked;
  std::vector<std::pair<TraceId, TraceId>> inside;  // an inner trace, and its outer one
  Verdicts verdicts(selection, kMostVerdicts);
  Reading(selection, range, [&](const Seen& seen) {
    verdicts.take(seen);
    const TreePlace& place = seen.facts.place;
    if (picks_all || !place.own) return;
    if (seen.is_selected) picked.insert(place.own.trace);
    if (place.outer) inside.emplace_back(place.own.trace, place.outer.trace);
  }).read(*trace.read(part));
  // Inner spans end first, so this order goes from the outside in.
  for (auto pair = inside.rbegin(); pair != inside.rend(); ++pair) {
    if (picked.contains(pair->second)) picked.insert(pair->first);
  }
  verdicts.find([&trace]() -> const stream::Trace& { return trace; });

  stream::Remarks remarks =
      Reading(selection, range, [&](Seen& seen) {
        if (!seen.signal || !(seen.is_selected || picked.contains(seen.facts.place.own.trace)))
          return;
        seen.facts.verdict = verdicts.of(*seen.interval.record);
        batches.add(*seen.signal, *seen.interval.record, seen.facts);
      }).read(*trace.read(part));
  if (verdicts.has_left_some_out())
    remarks.warnings.push_back(
        fmt::format("only the {} slowest spans have a verdict", kMostVerdicts));
  return {batches.finish(), std::move(remarks)};
}

}  // namespace lookback::otlp
