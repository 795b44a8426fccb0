#include "cli/phrases.hpp"
#include "cli/stats_output.hpp"
#include "model/durations.hpp"

namespace lookback::cli {
namespace {

void add_durations(JsonObject& object, const analysis::Histogram& durations) {
  object.add("total_ns", durations.total())
      .add("min_ns", durations.min())
      .add("mean_ns", durations.mean())
      .add("p50_ns", durations.per_mille(500))
      .add("p90_ns", durations.per_mille(900))
      .add("p99_ns", durations.per_mille(990))
      .add("p999_ns", durations.per_mille(999))
      .add("max_ns", durations.max());
  std::vector<JsonObject> bins;
  for (const auto& [from, to, count] : durations.bins()) {
    bins.emplace_back().add("from_ns", from).add("to_ns", to).add("count", count);
  }
  object.add("histogram", bins);
}

void add_range(JsonObject& object, const analysis::Range& range) {
  const auto add = [&](const char* key, const analysis::Number& number) {
    std::visit([&](auto value) { object.add(key, value); }, number);
  };
  if (range.count != 0) {
    add("min", range.min);
    add("mean", range.mean());
    add("max", range.max);
  }
  add("last", range.last);
}

void add_figures(JsonObject& object, Kind kind, const analysis::Figures& figures,
                 const analysis::Stats& stats) {
  object.add("count", figures.count);
  if (const auto rate = rate_of(figures.count, stats)) object.add("per_second", *rate);
  if (kind == Kind::counter) add_range(object, figures.values);
  if (kind != Kind::end) return;
  object.add("without_begin", figures.without_begin).add("without_end", figures.without_end);
  if (figures.count != 0) add_durations(object, figures.durations);
}

void add_groups(JsonObject& object, Kind kind, const analysis::NameStats& name,
                const analysis::Stats& stats) {
  std::vector<JsonObject> groups;
  for (const auto& [value, figures] : name.groups) {
    add_figures(groups.emplace_back().add("value", value), kind, figures, stats);
  }
  if (name.other_groups) {
    add_figures(groups.emplace_back().raw("value", "null"), kind, *name.other_groups, stats);
  }
  object.add("groups", groups);
}

std::vector<JsonObject> slowest_json(const analysis::NameStats& name) {
  std::vector<JsonObject> spans;
  for (const model::KeptRecord& span : name.slowest) {
    spans.emplace_back().add("duration_ns", span.duration()).add_span(span.view());
  }
  return spans;
}

}  // namespace

std::string stats_json(const analysis::Stats& stats, const analysis::StatsOptions& options) {
  JsonObject whole;
  whole.add("records", stats.records);
  if (stats.extent) {
    const auto [first, last] = *stats.extent;
    whole.add("first_ns", first)
        .add("last_ns", last)
        .add("duration_ns", model::between(first, last));
  }
  JsonObject causes;
  std::uint64_t lost = 0;
  for (const auto& [cause, count] : stats.losses) {
    causes.add(cause, count);
    lost += count;
  }
  whole.add("lost", lost).add("lost_by_cause", causes);
  if (!options.by.empty()) whole.add("by", options.by);

  std::vector<JsonObject> spans;
  std::vector<JsonObject> counters;
  std::vector<JsonObject> events;
  for (const auto& [key, name] : stats.names) {
    const Kind kind = key.second;
    auto& list = kind == Kind::end ? spans : kind == Kind::counter ? counters : events;
    JsonObject& object = list.emplace_back().add("name", key.first);
    if (&list == &events) object.add("kind", name_of(kind));
    add_figures(object, kind, name.all, stats);
    if (kind == Kind::end) object.add("slowest", slowest_json(name));
    if (!options.by.empty()) add_groups(object, kind, name, stats);
  }
  return whole.add("spans", spans).add("counters", counters).add("events", events).json() + '\n';
}

}  // namespace lookback::cli
