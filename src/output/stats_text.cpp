#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/verdict.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"
#include "output/stats_output.hpp"
#include "output/table.hpp"
#include "output/text_value.hpp"

namespace lookback::output {
namespace {

using StatsRow = std::vector<std::string>;

// Heights go with the logarithm of the count, or a rare slow span would not show.
std::string histogram_cell(const analysis::Histogram& durations) {
  const std::vector<analysis::Histogram::Bin> bins = durations.bins();
  const std::uint64_t most = std::ranges::max(bins, {}, &analysis::Histogram::Bin::count).count;
  std::string cell;
  for (const analysis::Histogram::Bin& bin : bins) {
    if (bin.count == 0) {
      cell += "·";
      continue;
    }
    const double height = std::log2(bin.count) / std::max(std::log2(most), 1.0);
    cell += bar_cell(height);
  }
  return cell;
}

StatsRow span_cells(const analysis::Figures& figures) {
  StatsRow cells{base::count_text(figures.without_begin + figures.without_end)};
  if (figures.count == 0) return cells;
  const analysis::Histogram& durations = figures.durations;
  for (const Duration duration :
       {durations.total(), durations.min(), durations.per_mille(500), durations.per_mille(990),
        durations.per_mille(999), durations.max()}) {
    cells.push_back(base::duration_text(duration));
  }
  cells.push_back(histogram_cell(durations));
  return cells;
}

StatsRow counter_cells(const analysis::Range& range) {
  if (range.count == 0) return {"-", "-", "-", number_cell(range.last)};
  return {number_cell(range.min), number_cell(range.mean()), number_cell(range.max),
          number_cell(range.last)};
}

class StatsTables {
 public:
  StatsTables(const analysis::Stats& stats, std::string by, std::size_t top)
      : stats_(stats), by_(std::move(by)), top_(top) {}

  void add(const std::string& title, Kind kind, const analysis::NameStats& name) {
    add_row(title, kind, name.all);
    // What is slowest, or else most frequent, comes first.
    std::vector<const decltype(name.groups)::value_type*> groups;
    for (const auto& group : name.groups) groups.push_back(&group);
    std::ranges::stable_sort(groups, std::greater(), [](const auto* group) {
      return std::pair(group->second.durations.max(), group->second.count);
    });
    for (std::size_t index = 0; index < std::min(groups.size(), top_); ++index) {
      add_row(fmt::format("  {}={}", by_, groups[index]->first), kind, groups[index]->second);
    }
    if (groups.size() > top_) {
      rows_of(kind).push_back({fmt::format("  ({} more)", groups.size() - top_)});
    }
    if (name.other_groups) add_row("  (other values)", kind, *name.other_groups);
  }

  [[nodiscard]] std::string text() const {
    std::string text;
    for (const auto* rows : {&spans_, &counters_, &events_}) {
      if (rows->size() > 1) text += '\n' + table(*rows);
    }
    return text;
  }

 private:
  std::vector<StatsRow>& rows_of(Kind kind) {
    return kind == Kind::end ? spans_ : kind == Kind::counter ? counters_ : events_;
  }

  void add_row(const std::string& title, Kind kind, const analysis::Figures& figures) {
    StatsRow row{title, base::count_text(figures.count), rate_cell(stats_.per_second(figures))};
    const StatsRow more = kind == Kind::end       ? span_cells(figures)
                          : kind == Kind::counter ? counter_cells(figures.values)
                                                  : StatsRow{std::string(name_of(kind))};
    row.insert(row.end(), more.begin(), more.end());
    rows_of(kind).push_back(std::move(row));
  }

  const analysis::Stats& stats_;
  std::string by_;
  std::size_t top_;
  std::vector<StatsRow> spans_{{"SPAN", "COUNT", "PER SEC", "OPEN", "TOTAL", "MIN", "P50", "P99",
                                "P99.9", "MAX", "MIN..MAX"}};
  std::vector<StatsRow> counters_{{"COUNTER", "COUNT", "PER SEC", "MIN", "MEAN", "MAX", "LAST"}};
  std::vector<StatsRow> events_{{"EVENT", "COUNT", "PER SEC", "KIND"}};
};

std::string slowest_text(const analysis::Stats& stats) {
  std::vector<StatsRow> rows{{"SLOWEST", "TOOK", "BEGAN", "THREAD", "FIELDS"}};
  for (const auto& [key, name] : stats.names) {
    for (const model::KeptRecord& kept : name.slowest) {
      const Record span = kept.view();
      const std::string id =
          span.type->pairing == Pairing::id ? fmt::format(" #{}", span.span) : "";
      rows.push_back({key.first + id, base::duration_text(kept.duration()),
                      base::local_time_text(kept.time() - kept.duration()),
                      analysis::thread_text(*span.origin, span.source), fields_text(span)});
    }
  }
  return rows.size() > 1 ? '\n' + table(rows) : "";
}

}  // namespace

std::string rate_cell(std::optional<double> rate) {
  if (!rate) return "-";
  if (*rate < 100) return fmt::format("{:.3g}", *rate);
  return base::count_text(static_cast<std::uint64_t>(std::llround(*rate)));
}

std::string number_cell(const analysis::Number& number) {
  if (const double* real = std::get_if<double>(&number)) return fmt::format("{:.6g}", *real);
  return std::visit([](auto value) { return fmt::format("{}", value); }, number);
}

std::string_view bar_cell(double height) {
  static constexpr std::array kBars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  return kBars.at(static_cast<std::size_t>(std::lround(height * (kBars.size() - 1))));
}

std::string stats_text(const analysis::Stats& stats, const analysis::StatsOptions& options,
                       std::size_t top) {
  std::string heading = base::count_text(stats.records, "record");
  if (stats.extent)
    heading += " in " + base::duration_text(base::between(stats.extent->first, stats.extent->last));
  heading += ", " + base::losses_text(stats.losses);
  StatsTables tables(stats, options.by, top);
  for (const auto& [key, name] : stats.names) tables.add(key.first, key.second, name);
  return table({{heading}}) + tables.text() + slowest_text(stats);
}

}  // namespace lookback::output
