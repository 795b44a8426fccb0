// Waits without privilege, by looking at /proc/PID/task again and again.
//
// A thread that is blocked at two looks in a row, and has not been switched between them, is in one
// wait. That is recorded from the first look to the last, so it may have been up to two periods
// longer. Shorter waits are not seen, and neither is who ended one.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "sources/perf/pump.hpp"
#include "sources/waits/blocked_thread.hpp"

namespace lookback::sources {

class PolledWaits {
 public:
  static constexpr std::chrono::milliseconds kPeriod{5};

  explicit PolledWaits(Recording& recording) : tasks_(recording) {}

  void follow(int pid);
  void drain(Sink& sink);
  void show_unfinished(Sink& sink);
  void finish(Sink& sink);

  [[nodiscard]] std::uint64_t count() const { return writer_.count(); }
  [[nodiscard]] std::size_t processes() const { return tasks_.processes_seen(); }
  // Whether some thread's call and stack could not be read.
  [[nodiscard]] bool lacks_calls() const { return lacks_calls_; }

 private:
  struct Seen {
    std::uint64_t switches;
    ThreadMoment first;
    std::int64_t last;
    bool began_earlier;
    std::optional<BlockedThread> blocked{};  // from the second look on
  };
  struct Process {
    std::map<std::uint32_t, Seen> threads;
    bool is_new = true;
  };

  void look();
  bool look_at(std::uint32_t pid, Process& process);
  OutsideWait wait_of(const Seen& seen);

  Tasks tasks_;
  WaitWriter writer_{tasks_};
  bool lacks_calls_ = false;

  std::mutex mutex_;  // guards these two
  std::map<std::uint32_t, Process> processes_;
  std::vector<Seen> ended_;

  std::optional<Pump> pump_;  // last, so that its thread ends first
};

}  // namespace lookback::sources
