// Adds up what the tracker says about one thread, inside one stretch.
#pragma once

#include <deque>
#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analysis/activity.hpp"
#include "analysis/usage_split.hpp"
#include "state/tracker.hpp"

namespace lookback::analysis {

class ActivityAccount final : public state::Observer {
 public:
  using StackWeights = std::unordered_map<const Stack*, std::uint64_t>;

  ActivityAccount(const Stretch& stretch, const state::Tracker& tracker);

  [[nodiscard]] const Stretch& stretch() const { return activity_.stretch; }
  // True if no record after `time` can add anything. It must then be told of nothing more.
  bool close_at(Time time);
  // After close_at(), or after the tracker has finished.
  Activity finish();

  void on_interval(const state::Interval& interval) override;
  void on_slice(const state::Thread& thread, Time from, Time until) override;
  void on_hold(const state::Thread& waiter, const state::Wait& wait, Time until) override;
  void on_cpu_left(const state::Thread& thread, std::uint32_t cpu, Time until) override;

 private:
  using Path = std::vector<std::string_view>;
  struct PathTime {
    ByState time;
    Duration sampled{};    // the CPU time that samples stand for, taken in State::unknown
    Duration explained{};  // the part of that which usage has told of too
  };
  // A slice that no usage has covered yet.
  struct Unsplit {
    Time from;
    Time until;
    State state;
    PathTime* path;
    WaitTotal* wait;
  };
  struct WaitEntry {
    WaitTotal total;
    Time latest = Time::min();  // the begin of the last one that was counted
    Duration latest_length{};
    Duration longest = Duration::min();
  };

  [[nodiscard]] Duration overlap(Time from, Time until) const;
  Path present_path();
  PathTime& time_in(Path path);
  void add_unknown_until(Time time);
  void take_loss(const Record& lost);
  void take_usage(const model::Usage& usage);
  void apply(const Unsplit& slice, const UsageSlice& split, Duration inside);
  void take_sample(const Record& record, const model::Sample& sample);
  void consider_other_span(const state::Interval& span);
  void add_rival(const state::Thread& rival, Time from, Time until);
  WaitTotal* add_to_wait(const state::Wait& wait, Duration length);
  [[nodiscard]] ThreadName thread_with(std::uint32_t tid, std::uint32_t pid = 0) const;
  void add_part(SpanPart part, const PathTime& time);

  Activity activity_;
  const state::Tracker& tracker_;
  std::uint64_t key_;
  Time booked_until_;
  std::size_t root_depth_ = 0;  // where the stretch's span was last found on the path
  bool is_lost_ = false;        // the thread may be in spans whose begins are missing
  std::map<Path, PathTime> paths_;
  PathTime lost_;
  std::deque<Unsplit> unsplit_;
  std::map<std::pair<Awaited, std::string_view>, WaitEntry> waits_;    // by object and function
  std::map<std::pair<std::uint32_t, std::uint64_t>, Victim> victims_;  // by tid and lock
  std::map<std::uint32_t, Rival> rivals_;                              // by tid
  StackWeights samples_;
  StackWeights page_faults_;
};

}  // namespace lookback::analysis
