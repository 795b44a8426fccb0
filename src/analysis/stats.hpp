// Counts, durations and ranges by name, in one pass and in bounded memory.
#pragma once

#include <bitset>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <lookback/record.hpp>

#include "analysis/group_key.hpp"
#include "analysis/histogram.hpp"
#include "model/kept_record.hpp"
#include "model/keys.hpp"
#include "state/observer.hpp"
#include "stream/selection.hpp"

namespace lookback::analysis {

// Of all names together. Further values share one group in each name.
inline constexpr std::size_t kMaxGroups = 4096;

using Number = std::variant<std::int64_t, std::uint64_t, double>;

// Of a counter. NaN is left out of all but `last`.
struct Range {
  // Needs a count above 0.
  [[nodiscard]] double mean() const {
    return static_cast<double>((sum_of_reals + static_cast<long double>(sum_of_integers)) /
                               static_cast<long double>(count));
  }

  std::uint64_t count = 0;
  Number min;
  Number max;
  Number last;
  long double sum_of_reals = 0;
  __extension__ __int128 sum_of_integers = 0;
};

struct Figures {
  std::uint64_t count = 0;  // of a span, those with both begin and end
  std::uint64_t without_begin = 0;
  std::uint64_t without_end = 0;
  bool is_evidence = false;  // from the profile library
  Histogram durations;
  Range values;
  std::bitset<model::kMaxSources> sources;  // that have any of them, if several are read
};

struct NameStats {
  bool is_wait = false;
  std::uint64_t kept = 0;  // outliers and the spans inside them, which are in no Figures
  Figures all;
  std::map<std::string, Figures, std::less<>> groups;
  std::optional<Figures> other_groups;
  std::vector<model::KeptRecord> slowest;  // whole spans, the slowest first
};

struct Stats {
  // Over the time that the figures' own sources cover, so the gap between two runs doesn't count.
  // Nothing if they cover no time.
  [[nodiscard]] std::optional<double> per_second(const Figures& figures) const;
  // Makes it the figures of this time, whenever in it the records came.
  void cover(Source::Extent time) {
    extent = time;
    is_of_extent = true;
  }
  [[nodiscard]] std::uint64_t lost() const;

  std::uint64_t records = 0;  // a whole span is two, and a loss none
  std::optional<Source::Extent> extent;
  bool is_of_extent = false;
  std::vector<std::pair<std::uint32_t, Source::Extent>> sources;  // by number; the earliest first
  std::map<std::string, std::uint64_t> losses;                    // by cause
  // Spans are under Kind::end.
  std::map<std::pair<std::string, Kind>, NameStats> names;
};

struct StatsOptions {
  std::string by{};  // see GroupKey
  std::size_t slowest = 0;
};

class StatsCollector {
 public:
  explicit StatsCollector(const StatsOptions& options);

  void take(const state::Interval& interval);
  // Adds what another has taken of a later time. False, and no longer of use, if the groups are too
  // many to add up.
  bool add(const StatsCollector& later);
  Stats finish();

 private:
  NameStats& name_for(const EventType& type) {
    const std::size_t index = type.index;
    return index < by_type_.size() && by_type_[index] != nullptr ? *by_type_[index]
                                                                 : add_type(type);
  }
  NameStats& add_type(const EventType& type);
  void take_kept(const Record& record);
  Figures& group_of(NameStats& name);
  void consider_slowest(std::vector<model::KeptRecord>& heap, const Record& span) const;

  std::size_t slowest_;
  std::optional<GroupKey> key_;
  Stats stats_;
  std::vector<Source::Extent> extents_;  // by source
  Source::Extent evidence_extent_{Time::max(), Time::min()};
  std::vector<NameStats*> by_type_;
  std::size_t group_count_ = 0;
  std::string value_;
};

// On several threads, where the trace is large and has an outline.
Stats collect_stats(const stream::Trace& trace, const stream::Selection& selection,
                    const StatsOptions& options, stream::Remarks& remarks);

// A sentence if there are kept outliers, and if grouping by `key` found nothing or too much.
std::vector<std::string> caveats_of(const Stats& stats, const std::string& key);

}  // namespace lookback::analysis
