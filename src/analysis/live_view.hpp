// What `top` shows: the figures of one interval after another, from records as they come.
#pragma once

#include <deque>
#include <map>
#include <set>

#include "analysis/stats.hpp"
#include "state/tracker.hpp"

namespace lookback::analysis {

struct LiveSpan {
  struct Point {
    Duration p99;
    Duration max;
  };

  // Among those that have ended in the intervals of the trend.
  [[nodiscard]] Duration slowest() const;

  std::uint64_t open = 0;
  Duration longest_open{};
  std::deque<std::optional<Point>> trend{};  // for each of the latest intervals, the oldest first
};

struct LiveWait {
  std::string what;
  std::string_view function;
  std::string_view span;  // empty for an idle thread
  Duration time{};
  std::uint32_t threads_now = 0;
  bool is_asleep = true;  // no lock, and none of them ended in the interval
};

struct HotFunction {
  std::string_view function;
  std::string_view caller;  // the program's own, if that is another
  Duration time{};
};

struct LiveFigures {
  Stats stats;                            // with the interval as its extent
  std::map<std::string, LiveSpan> spans;  // each stays for as long as its trend shows it
  Time trend_since{};
  std::vector<LiveWait> waits;         // those inside spans first, those asleep last, else by time
  std::vector<HotFunction> functions;  // the hottest first
};

class LiveView final : state::Observer {
 public:
  static constexpr std::size_t kTrendLength = 20;

  // Earlier records only tell which spans are open.
  LiveView(const stream::Selection& selection, Time since);

  void take(const Record& record) { tracker_.take(record); }
  // The begin of a wait that has not ended at `now`.
  void take_present_wait(const Record& begin, Time now);
  // Leaves the open spans of this model::process_key() out from now on.
  void note_end_of(std::uint32_t process) { ended_.insert(process); }
  LiveFigures end_interval(Time now);

  [[nodiscard]] std::vector<std::string> warnings() const { return matcher_.warnings(); }

 private:
  void on_interval(const state::Interval& interval) override;
  LiveWait* add_wait(const Record& wait, Duration time);
  void update_spans(const Stats& stats, Time now);

  stream::Matcher matcher_;
  Time since_;  // of this interval
  Time first_;
  std::deque<Time> starts_;  // of the intervals in the trend
  StatsCollector collector_{{}};
  std::map<std::string, LiveSpan> spans_;
  std::map<std::tuple<std::string, std::string_view, std::string_view>, LiveWait> waits_;
  std::map<std::pair<std::string_view, std::string_view>, Duration> functions_;
  std::set<std::uint32_t> ended_;
  state::Tracker tracker_{*this, state::Tracker::Detail::spans};
};

}  // namespace lookback::analysis
