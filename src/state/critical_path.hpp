// The critical path of a span: at each moment, the one thread whose progress its end depended on.
//
// The walk goes back from the span's end. Where a thread waited, it continues on whoever ended the
// wait, and so gives a tree. Where the evidence allows more than one answer, it stays at the wait.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "state/past.hpp"

namespace lookback::state {

// How a thread is known to be on the path.
enum class Via : std::uint8_t {
  own,         // the span is its own
  resume,      // LOOKBACK_RESUME
  holder,      // it held the lock
  waker,       // it signalled, posted, fulfilled or exited
  connection,  // it wrote to the other end
  header,      // it received the traceparent
  key,         // its span has the same value
};

struct Leg {
  enum class Is : std::uint8_t {
    work,
    queued,   // the thread, if it is known, was busy with other work
    transit,  // between two processes
    unknown,
  };

  Period period;
  Is is;
  const PastThread* thread;  // may be null, except for work
  Via via = Via::own;
  bool is_inferred = false;
  const PastWait* ends = nullptr;    // the wait of the leg around it, if that was recorded
  const Request* request = nullptr;  // that is queued
  // They stand for parts of this leg, in time order.
  std::vector<Leg> inner{};
};

using Legs = std::vector<Leg>;

struct PathOptions {
  Duration least{};  // shorter waits are not followed, unless they add up to as much
  std::optional<std::string> key_value{};  // joins the spans that have it
};

// The legs follow one another, and fill the period.
Legs critical_path(const Past& past, const PastThread& thread, const Period& scope,
                   const PathOptions& options);
Legs critical_path(const Past& past, const Request& request, const Period& period,
                   const PathOptions& options);

}  // namespace lookback::state
