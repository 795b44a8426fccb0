#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "output/stats_output.hpp"
#include "output/table.hpp"

namespace lookback::output {
namespace {

// With as many digits as the steps need, and their date if they have more than one.
std::string step_time_text(Time time, Duration length, base::Date date) {
  std::string text = base::local_time_text(time, date);
  for (const Duration unit : {Duration(1'000), Duration(1'000'000), Duration(1'000'000'000)}) {
    if (length % unit == Duration{}) text.resize(text.size() - 3);
  }
  if (text.ends_with('.')) text.pop_back();
  return text;
}

}  // namespace

void SeriesText::add(const analysis::SeriesStep& step) {
  for (const auto& [key, stats] : step.stats.names) {
    if (stats.all.count == 0) continue;
    Name& name = names_[key];
    add_row(name.all, key.second, stats.all, step.stats);
    for (const auto& [value, figures] : stats.groups)
      add_row(name.groups[value], key.second, figures, step.stats);
  }
  steps_.emplace_back(step.from, step.has_loss);
}

void SeriesText::add_row(Rows& rows, Kind kind, const analysis::Figures& figures,
                         const analysis::Stats& stats) {
  if (figures.count == 0) return;
  Row& row = rows.by_step[steps_.size()];
  row.cells = {base::count_text(figures.count), rate_cell(stats.per_second(figures))};
  rows.weight = {std::max(rows.weight.first, figures.durations.max()),
                 rows.weight.second + figures.count};
  if (kind == Kind::end) {
    const analysis::Histogram& durations = figures.durations;
    row.p99 = durations.per_mille(990);
    for (const Duration each :
         {durations.per_mille(500), row.p99, durations.per_mille(999), durations.max()})
      row.cells.push_back(base::duration_text(each));
  } else if (const analysis::Range& range = figures.values; range.count != 0) {
    for (const analysis::Number& each : {range.min, analysis::Number(range.mean()), range.max})
      row.cells.push_back(number_cell(each));
  }
}

std::string SeriesText::table_of(const std::string& title, Kind kind, const Rows& rows) const {
  constexpr int kLongestBar = 20;
  if (rows.by_step.empty()) return "";
  std::vector<std::vector<std::string>> lines{{"NAME", "FROM", "COUNT", "PER SEC"}};
  if (kind == Kind::end)
    stream::append(lines.front(), {"P50", "P99", "P99.9", "MAX", "P99 AS A BAR"});
  if (kind == Kind::counter) stream::append(lines.front(), {"MIN", "MEAN", "MAX"});
  lines.front().emplace_back();
  Duration highest(1);
  for (const auto& [step, row] : rows.by_step) highest = std::max(highest, row.p99);
  const auto day = [](Time time) {
    return base::local_time_text(time, base::Date::shown).substr(0, 10);
  };
  const base::Date date = day(steps_.front().first) == day(steps_.back().first)
                              ? base::Date::left_out
                              : base::Date::shown;
  for (std::size_t step = rows.by_step.begin()->first; step < steps_.size(); ++step) {
    std::vector<std::string> line{title, step_time_text(steps_[step].first, length_, date)};
    const auto row = rows.by_step.find(step);
    stream::append(
        line, row != rows.by_step.end() ? row->second.cells : std::vector<std::string>{"0", "0"});
    if (kind == Kind::end && row != rows.by_step.end()) {
      std::string& bar = line.emplace_back("▏");
      const double share =
          static_cast<double>(row->second.p99.count()) / static_cast<double>(highest.count());
      for (int left = static_cast<int>(share * kLongestBar); left > 0; --left) bar.insert(0, "█");
    }
    line.resize(lines.front().size());
    if (steps_[step].second) line.back() = "(records were lost)";
    lines.push_back(std::move(line));
  }
  return table(lines);
}

std::string SeriesText::text() const {
  std::string text;
  const auto add = [&text](const std::string& part) {
    text += text.empty() || part.empty() ? part : '\n' + part;
  };
  for (const Kind listed : {Kind::end, Kind::counter, Kind::event}) {
    for (const auto& [key, name] : names_) {
      const Kind kind = key.second;
      if ((kind == Kind::end || kind == Kind::counter ? kind : Kind::event) != listed) continue;
      add(table_of(key.first, kind, name.all));
      std::vector<const decltype(name.groups)::value_type*> groups;
      for (const auto& group : name.groups) groups.push_back(&group);
      std::ranges::stable_sort(groups, std::greater(),
                               [](const auto* group) { return group->second.weight; });
      for (std::size_t at = 0; at < std::min(groups.size(), top_); ++at)
        add(table_of(fmt::format("{} {}={}", key.first, by_, groups[at]->first), kind,
                     groups[at]->second));
      if (groups.size() > top_) add(fmt::format("({} more groups)\n", groups.size() - top_));
    }
  }
  return text.empty() ? "0 records\n" : text;
}

}  // namespace lookback::output
