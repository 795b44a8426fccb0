#include "base/durations.hpp"
#include "output/json_value.hpp"
#include "output/stats_output.hpp"

namespace lookback::output {
namespace {

void add_durations(base::JsonWriter& json, const analysis::Histogram& durations) {
  json.add("total_ns", durations.total())
      .add("min_ns", durations.min())
      .add("mean_ns", durations.mean())
      .add("p50_ns", durations.per_mille(500))
      .add("p90_ns", durations.per_mille(900))
      .add("p99_ns", durations.per_mille(990))
      .add("p999_ns", durations.per_mille(999))
      .add("max_ns", durations.max());
  json.add_objects("histogram", durations.bins(), [](base::JsonWriter& each, const auto& bin) {
    each.add("from_ns", bin.from).add("to_ns", bin.to).add("count", bin.count);
  });
}

void add_range(base::JsonWriter& json, const analysis::Range& range) {
  const auto add = [&](std::string_view key, const analysis::Number& number) {
    std::visit([&](auto value) { json.add(key, value); }, number);
  };
  if (range.count != 0) {
    add("min", range.min);
    add("mean", range.mean());
    add("max", range.max);
  }
  add("last", range.last);
}

void add_figures(base::JsonWriter& json, Kind kind, const analysis::Figures& figures,
                 const analysis::Stats& stats) {
  json.add("count", figures.count);
  if (const auto rate = stats.per_second(figures)) json.add("per_second", *rate);
  if (kind == Kind::counter) add_range(json, figures.values);
  if (kind != Kind::end) return;
  json.add("without_begin", figures.without_begin).add("without_end", figures.without_end);
  if (figures.count != 0) add_durations(json, figures.durations);
}

void add_groups(base::JsonWriter& json, Kind kind, const analysis::NameStats& name,
                const analysis::Stats& stats) {
  const auto add = [&](std::optional<std::string_view> value, const analysis::Figures& figures) {
    add_figures(json.open().add("value", value), kind, figures, stats);
    json.close();
  };
  json.key("groups").open_array();
  for (const auto& [value, figures] : name.groups) add(value, figures);
  if (name.other_groups) add(std::nullopt, *name.other_groups);
  json.close_array();
}

// `listed` is Kind::end, Kind::counter, or Kind::event for all others.
void write_names(base::JsonWriter& json, Kind listed, const analysis::Stats& stats,
                 bool has_groups) {
  json.open_array();
  for (const auto& [key, name] : stats.names) {
    const Kind kind = key.second;
    if ((kind == Kind::end || kind == Kind::counter ? kind : Kind::event) != listed) continue;
    json.open().add("name", key.first);
    if (listed == Kind::event) json.add("kind", name_of(kind));
    add_figures(json, kind, name.all, stats);
    if (name.kept != 0) json.add("kept_outliers", name.kept);
    if (kind == Kind::end) {
      json.add_objects("slowest", name.slowest,
                       [](base::JsonWriter& each, const model::KeptRecord& span) {
                         add_span(each.add("duration_ns", span.duration()), span.view());
                       });
    }
    if (has_groups) add_groups(json, kind, name, stats);
    json.close();
  }
  json.close_array();
}

}  // namespace

void add_stats(base::JsonWriter& json, const analysis::Stats& stats,
               const analysis::StatsOptions& options) {
  json.add("records", stats.records);
  if (stats.extent) {
    const auto [first, last] = *stats.extent;
    json.add("first_ns", first).add("last_ns", last).add("duration_ns", base::between(first, last));
  }
  json.add("lost", stats.lost()).key("lost_by_cause").open();
  for (const auto& [cause, count] : stats.losses) json.add(cause, count);
  json.close().add_unless_empty("by", options.by);
  write_names(json.key("spans"), Kind::end, stats, !options.by.empty());
  write_names(json.key("counters"), Kind::counter, stats, !options.by.empty());
  write_names(json.key("events"), Kind::event, stats, !options.by.empty());
}

}  // namespace lookback::output
