// Where one thread's time went, over one stretch of it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "analysis/lock_tracker.hpp"
#include "model/durations.hpp"

namespace lookback::analysis {

enum class State : std::uint8_t {
  running,
  preempted,
  lock,       // waiting for a mutex or a read-write lock
  condition,  // waiting on a condition variable
  blocked,    // off the CPU by its own choice, for any other reason
  unknown,
};

inline constexpr std::array kStates{State::running,   State::preempted, State::lock,
                                    State::condition, State::blocked,   State::unknown};

class ByState {
 public:
  Duration& operator[](State state) { return times_.at(static_cast<std::size_t>(state)); }
  Duration operator[](State state) const { return times_.at(static_cast<std::size_t>(state)); }

  [[nodiscard]] Duration sum() const {
    Duration sum{};
    for (const Duration time : times_) sum += time;
    return sum;
  }

 private:
  std::array<Duration, kStates.size()> times_{};
};

struct Thread {
  Origin origin;
  const SourceLabel* source = nullptr;
};

struct Stretch {
  [[nodiscard]] Duration length() const { return model::between(from, until); }

  Thread thread;
  Time from{};
  Time until{};
  // Record::span of the thread's span that begins at `from`. Paths then start inside it.
  std::optional<std::uint64_t> span{};
};

// The time in the innermost span of `path`, less that in its children.
struct SpanPart {
  std::vector<std::string> path;  // outermost first
  bool is_lost = false;           // the path is unknown, since records were lost
  ByState time{};
};

struct Hold {
  Stretch longest;  // of the holder
  std::string function;
  Duration total{};
};

struct LockWait {
  Lock lock;
  std::string function;  // that waited
  Duration total{};
  std::vector<Hold> holds{};  // the longest first
};

struct Victim {
  Thread thread;
  Lock lock;
  Duration total{};
};

struct Rival {
  Thread thread;
  Duration total{};
};

struct OtherSpan {
  Thread thread;
  std::string name;
  Duration duration{};
  Time end{};
};

struct Hotspots {
  struct Spot {
    std::vector<std::string> functions;  // innermost first
    std::uint64_t weight = 0;
  };

  std::uint64_t total = 0;
  std::vector<Spot> stacks{};     // the heaviest first
  std::vector<Spot> functions{};  // likewise, each of one own_function()
};

struct Activity {
  Stretch stretch;
  ByState time{};                 // adds up to the stretch's length
  std::vector<SpanPart> parts{};  // and so do these; the longest first
  bool running_is_estimated = false;
  bool has_losses = false;

  std::vector<LockWait> waits{};  // the longest first, as in the next two
  std::vector<Victim> victims{};  // waited for a lock that this thread held
  std::vector<Rival> rivals{};    // had its CPU while it was pre-empted
  // Other threads' spans that covered most of the stretch and ended in it, the earliest first.
  std::vector<OtherSpan> meanwhile{};
  Hotspots samples{};
  Hotspots page_faults{};

  // As things stood at the end of the stretch.
  State last_state = State::unknown;
  std::vector<std::string> last_path{};
  std::optional<Lock> last_lock{};
};

// Reads `source`, which has durations, no further than it must. Memory is bounded by the number of
// threads and of distinct stacks, however long a stretch is.
std::vector<Activity> find_activities(Source& source, const std::vector<Stretch>& stretches);

}  // namespace lookback::analysis
