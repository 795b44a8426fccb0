// Counts, durations and ranges by name, in one pass and in bounded memory.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <lookback/record.hpp>

#include "analysis/histogram.hpp"
#include "model/kept_record.hpp"

namespace lookback::analysis {

// Of all names together. Further values share one group in each name.
inline constexpr std::size_t kMaxGroups = 4096;

using Number = std::variant<std::int64_t, std::uint64_t, double>;

// Of a counter. NaN is left out of all but `last`.
struct Range {
  // Needs a count above 0.
  [[nodiscard]] double mean() const {
    return static_cast<double>(sum / static_cast<long double>(count));
  }

  std::uint64_t count = 0;
  Number min;
  Number max;
  Number last;
  long double sum = 0;
};

struct Figures {
  std::uint64_t count = 0;  // of a span, those with both begin and end
  std::uint64_t without_begin = 0;
  std::uint64_t without_end = 0;
  Histogram durations;
  Range values;
};

struct NameStats {
  Figures all;
  std::map<std::string, Figures, std::less<>> groups;
  std::optional<Figures> other_groups;
  std::vector<model::KeptRecord> slowest;  // whole spans, the slowest first
};

struct Stats {
  std::uint64_t records = 0;  // a whole span is two, and a loss none
  std::optional<Source::Extent> extent;
  std::map<std::string, std::uint64_t> losses;  // by cause
  // Spans are under Kind::end.
  std::map<std::pair<std::string, Kind>, NameStats> names;
};

struct StatsOptions {
  std::string by{};  // see GroupKey
  std::size_t slowest = 0;
};

// `source` is from model::select_whole_spans(), with open begins only.
Stats collect_stats(Source& source, const StatsOptions& options);

}  // namespace lookback::analysis
