// Where one thread's time went, over one stretch of it.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "base/durations.hpp"
#include "state/thread.hpp"
#include "stream/trace.hpp"

namespace lookback::analysis {

using state::Awaited;
using state::kStates;
using state::State;
using state::ThreadName;

class ByState {
 public:
  Duration& operator[](State state) { return times_.at(static_cast<std::size_t>(state)); }
  Duration operator[](State state) const { return times_.at(static_cast<std::size_t>(state)); }

  ByState& operator+=(const ByState& more) {
    for (const State state : kStates) (*this)[state] += more[state];
    return *this;
  }

  [[nodiscard]] Duration sum() const {
    Duration sum{};
    for (const Duration time : times_) sum += time;
    return sum;
  }

 private:
  std::array<Duration, kStates.size()> times_{};
};

struct Stretch {
  [[nodiscard]] Duration length() const { return base::between(from, until); }

  ThreadName thread;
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

struct WaitTotal {
  Awaited object;
  std::string function;  // that waited
  Duration total{};
  std::vector<Hold> holds{};         // the longest first
  std::string through{};             // see state::library_entry()
  std::vector<std::string> stack{};  // of the longest
  std::uint64_t count = 0;
  Duration on_cpu{};  // in the call too, but not in `total`: the kernel was working on it
};

struct Victim {
  ThreadName thread;
  Awaited object;
  Duration total{};
};

struct Rival {
  ThreadName thread;
  Duration total{};
};

struct OtherSpan {
  ThreadName thread;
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

// From the usage that lies mostly inside a stretch.
struct UsageCounts {
  std::uint64_t voluntary_switches = 0;
  std::uint64_t minor_faults = 0;
  std::uint64_t major_faults = 0;
};

struct Activity {
  Stretch stretch;
  ByState time{};                 // adds up to the stretch's length
  std::vector<SpanPart> parts{};  // and so do these; the longest first
  bool running_is_estimated = false;
  bool has_losses = false;
  bool lacks_evidence = false;  // the profile library's records of this time may be lost
  bool is_cut_outlier = false;  // it was kept as an outlier, but not all of it had room
  std::optional<UsageCounts> usage{};
  bool is_shortened = false;  // paths or waits were too many to list

  std::vector<WaitTotal> waits{};  // the longest first, as in the next two
  std::vector<Victim> victims{};   // waited for a lock that this thread held
  std::vector<Rival> rivals{};     // had its CPU while it was pre-empted
  // Other threads' spans that covered most of the stretch and ended in it or soon after, the
  // earliest first.
  std::vector<OtherSpan> meanwhile{};
  Hotspots samples{};
  Hotspots page_faults{};

  // As things stood at the end of the stretch.
  State last_state = State::unknown;
  std::vector<std::string> last_path{};
  std::optional<Awaited> last_awaited{};
};

// Adds what a later stretch holds, which may be of another thread.
void add_activity(Activity& sum, const Activity& later);

// Reads only the sources of the stretches, and those no further than it must. Memory is bounded by
// the number of threads and of distinct stacks, however long a stretch is.
std::vector<Activity> find_activities(const stream::Trace& trace,
                                      const std::vector<Stretch>& stretches);

}  // namespace lookback::analysis
