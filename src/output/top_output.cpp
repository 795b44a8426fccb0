#include "output/top_output.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/durations.hpp"
#include "base/units.hpp"
#include "output/stats_output.hpp"
#include "output/table.hpp"

namespace lookback::output {
namespace {

using analysis::LiveFigures;
using TopRows = std::vector<std::vector<std::string>>;

// Where 1 is one thread for the whole interval.
double share_of(Duration time, const LiveFigures& figures) {
  const Source::Extent extent = figures.stats.extent.value_or(Source::Extent{});
  return static_cast<double>(time.count()) /
         static_cast<double>(
             std::max(base::between(extent.first, extent.last), Duration(1)).count());
}

std::string trend_cell(const analysis::LiveSpan& span) {
  Duration highest(1);
  for (const auto& point : span.trend) highest = point ? std::max(highest, point->p99) : highest;
  std::string cell;
  for (const auto& point : span.trend)
    cell += point ? bar_cell(static_cast<double>(point->p99.count()) /
                             static_cast<double>(highest.count()))
                  : "·";
  return cell;
}

Section span_section(const LiveFigures& figures) {
  if (figures.spans.empty()) return {"No span has ended or is open."};
  TopRows rows{{"SPAN", "PER SEC", "P50", "P99", "MAX", "OPEN", "OLDEST", "P99 TREND"}};
  for (const auto& [name, span] : figures.spans) {
    std::vector<std::string> row{name, "0", "-", "-", "-"};
    if (span.trend.back()) {
      const analysis::Figures& all = figures.stats.names.at({name, Kind::end}).all;
      row = {name, rate_cell(figures.stats.per_second(all))};
      for (const Duration each :
           {all.durations.per_mille(500), all.durations.per_mille(990), all.durations.max()})
        row.push_back(base::duration_text(each));
    }
    stream::append(
        row, {base::count_text(span.open),
              span.open != 0 ? base::duration_text(span.longest_open) : "-", trend_cell(span)});
    rows.push_back(std::move(row));
  }
  return lines_of(table(rows));
}

// Why a table of what the profile library records has no row.
std::string why_empty(const TopFrame& frame, std::string_view part, std::string_view if_on) {
  const bool is_on = std::ranges::any_of(frame.processes, [part](const auto& process) {
    return std::ranges::count(process.second.parts, part) != 0;
  });
  return is_on
             ? std::string(if_on)
             : fmt::format("No {} are recorded. 'lookback run' starts a program with them.", part);
}

Section wait_section(const TopFrame& frame) {
  if (frame.figures.waits.empty())
    return {why_empty(frame, "waits", "No thread has waited for long.")};
  TopRows rows{{"THREADS", "NOW", "IN SPAN", "FUNCTION", "WAITING FOR"}};
  for (const analysis::LiveWait& wait : frame.figures.waits) {
    rows.push_back({fmt::format("{:.2f}", share_of(wait.time, frame.figures)),
                    std::to_string(wait.threads_now),
                    std::string(wait.span.empty() ? "-" : wait.span), std::string(wait.function),
                    wait.what});
  }
  return lines_of(table(rows));
}

Section function_section(const TopFrame& frame) {
  if (frame.figures.functions.empty()) return {why_empty(frame, "samples", "No sample was taken.")};
  TopRows rows{{"CPU", "FUNCTION"}};
  for (const analysis::HotFunction& hot : frame.figures.functions) {
    rows.push_back(
        {fmt::format("{:.0f}%", 100 * share_of(hot.time, frame.figures)),
         fmt::format("{}{}{}", hot.function, hot.caller.empty() ? "" : ", from ", hot.caller)});
  }
  return lines_of(table(rows));
}

Section event_section(const analysis::Stats& stats) {
  TopRows rows{{"EVENT OR COUNTER", "PER SEC", "LAST"}};
  for (const auto& [key, name] : stats.names) {
    if (key.second == Kind::end) continue;
    rows.push_back({key.first, rate_cell(stats.per_second(name.all)),
                    key.second == Kind::counter ? number_cell(name.all.values.last) : ""});
  }
  return rows.size() > 1 ? lines_of(table(rows)) : Section{};
}

}  // namespace

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (std::size_t end = 0; !text.empty(); text.remove_prefix(std::min(end + 1, text.size()))) {
    end = std::min(text.find('\n'), text.size());
    lines.emplace_back(text.substr(0, end));
  }
  return lines;
}

TopText top_text(const TopFrame& frame) {
  const analysis::Stats& stats = frame.figures.stats;
  const Source::Extent extent = stats.extent.value_or(Source::Extent{});
  std::string heading =
      fmt::format("{}  {} in {}, {}", base::local_time_text(extent.last).substr(0, 8),
                  base::count_text(stats.records, "record"),
                  base::duration_text(base::between(extent.first, extent.last)),
                  base::losses_text(stats.losses));
  for (const auto& [pid, fate] : frame.processes) {
    heading += fmt::format("  {} ({}{})", fate.name, pid,
                           fate.ending == stream::Ending::running ? "" : ", " + ending_text(fate));
  }
  return {lines_of(table({{heading}})), span_section(frame.figures), wait_section(frame),
          function_section(frame), event_section(stats)};
}

std::string top_block(const TopFrame& frame, std::size_t most_rows) {
  TopText text = top_text(frame);
  for (Section* const section : {&text.waits, &text.functions}) {
    if (section->size() <= most_rows + 1) continue;
    const std::size_t more = section->size() - most_rows - 1;
    section->resize(most_rows + 1);
    section->push_back(fmt::format("({} more)", more));
  }
  std::string block;
  for (const Section* section :
       {&text.heading, &text.spans, &text.waits, &text.functions, &text.events}) {
    for (const std::string& line : *section) block += line + '\n';
    if (!section->empty()) block += '\n';
  }
  return block;
}

std::string top_json(const TopFrame& frame) {
  const LiveFigures& figures = frame.figures;
  return base::json_object([&](base::JsonWriter& json) {
    add_stats(json, figures.stats, {});
    json.add_objects("processes", frame.processes, [](base::JsonWriter& each, const auto& process) {
      each.add("pid", process.first).add("name", process.second.name);
      each.add("state", name_of_ending(process.second.ending));
    });
    json.key("open_spans").open_array();
    for (const auto& [name, span] : figures.spans) {
      if (span.open != 0)
        json.open()
            .add("name", name)
            .add("count", span.open)
            .add("longest_ns", span.longest_open)
            .close();
    }
    json.close_array();
    json.add_objects("waits", figures.waits,
                     [](base::JsonWriter& each, const analysis::LiveWait& wait) {
                       each.add("wait", wait.what)
                           .add_unless_empty("function", wait.function)
                           .add_unless_empty("span", wait.span);
                       each.add("total_ns", wait.time).add("threads_now", wait.threads_now);
                     });
    json.add_objects("functions", figures.functions,
                     [](base::JsonWriter& each, const analysis::HotFunction& hot) {
                       each.add("function", hot.function)
                           .add_unless_empty("caller", hot.caller)
                           .add("cpu_ns", hot.time);
                     });
  });
}

}  // namespace lookback::output
