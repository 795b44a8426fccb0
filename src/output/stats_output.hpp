#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include "analysis/gate.hpp"
#include "analysis/series.hpp"
#include "analysis/stats.hpp"
#include "base/json.hpp"

namespace lookback::output {

// Shows at most `top` groups of each name.
std::string stats_text(const analysis::Stats& stats, const analysis::StatsOptions& options,
                       std::size_t top);
// These add members to an object.
void add_stats(base::JsonWriter& json, const analysis::Stats& stats,
               const analysis::StatsOptions& options);
void add_difference(base::JsonWriter& json, const analysis::Difference& difference);
void add_judgement(base::JsonWriter& json, const analysis::Judgement& judgement);

std::string difference_text(const analysis::Difference& difference);

// Cells of a table.
std::string rate_cell(std::optional<double> rate);
std::string number_cell(const analysis::Number& number);
// For a height from 0 to 1.
std::string_view bar_cell(double height);

// A table for each name, with a row for each step.
class SeriesText {
 public:
  SeriesText(std::string by, std::size_t top, Duration length)
      : by_(std::move(by)), top_(top), length_(length) {}

  void add(const analysis::SeriesStep& step);
  [[nodiscard]] std::string text() const;

 private:
  struct Row {
    std::vector<std::string> cells;
    Duration p99{};
  };
  struct Rows {
    std::map<std::size_t, Row> by_step;
    std::pair<Duration, std::uint64_t> weight{};  // the longest span, and the count
  };
  struct Name {
    Rows all;
    std::map<std::string, Rows> groups;
  };

  void add_row(Rows& rows, Kind kind, const analysis::Figures& figures,
               const analysis::Stats& stats);
  [[nodiscard]] std::string table_of(const std::string& title, Kind kind, const Rows& rows) const;

  std::string by_;
  std::size_t top_;
  Duration length_;
  std::vector<std::pair<Time, bool>> steps_;  // and whether each has a loss
  std::map<std::pair<std::string, Kind>, Name> names_;
};

}  // namespace lookback::output
