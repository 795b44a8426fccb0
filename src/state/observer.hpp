// What the Tracker tells an analysis or an output.
#pragma once

#include <cstdint>
#include <optional>

#include "state/thread.hpp"

namespace lookback::state {

// A span's place among the others.
struct Kin {
  std::uint64_t number = 0;  // from 1, across all sources; 0 for an event
  // The span around it. For a LOOKBACK_RESUME it is the request, and for a LOOKBACK_TRACE the span
  // that sent the header.
  std::optional<std::uint64_t> parent{};
  // A flow leads from a request through its resumes, and from a header to its receiver.
  std::optional<std::uint64_t> flow_in{};
  std::optional<std::uint64_t> flow_out{};
  bool is_linked = false;          // it has a parent or a child that nesting doesn't show
  std::uint32_t beginner_tid = 0;  // of a span with an id
};

// A record with the time that it covers. An interval is told of when it ends.
struct Interval {
  enum class Of : std::uint8_t {
    instant,     // any record that is no edge of a span
    span,        // `record` is OpenSpans::whole()
    open_span,   // `record` is a begin; it lasts as long as its thread is known to have been in it
    span_end,    // `record` is an end without a begin; likewise
    scheduling,  // `record` is the switch that began the state, with the time of its end and its
                 // duration
  };

  Of of = Of::instant;
  const Record* record = nullptr;
  Time from{};
  Time until{};
  bool ends_in_loss = false;  // of an open span: its end may be among lost records
  std::uint64_t ordinal = 0;  // of a span with a begin: OpenSpan::ordinal
  // It is there only because it is an outlier or is inside one, and so is no fair sample.
  bool is_kept = false;
  // Its begin was kept, and is older than what the ring holds.
  bool has_kept_begin = false;
  // It ends outside the reading's Interest, where most intervals are passed over. It is no fair
  // sample either.
  bool is_from_outline = false;
  const Kin* kin = nullptr;  // see IntervalOptions::kinship
};

class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  // The span is already on its thread's path.
  virtual void on_begin(const Record& /*begin*/, std::uint64_t /*ordinal*/) {}
  virtual void on_interval(const Interval& /*interval*/) {}

  // The rest need Tracker::Detail::threads.

  // The thread has had its present state and spans since `from`, and one of them is about to
  // change. A thread's slices follow one another, from its first record to its end.
  virtual void on_slice(const Thread& /*thread*/, Time /*from*/, Time /*until*/) {}
  // The holder of the thread's wait has kept it waiting from Wait::held_since.
  virtual void on_hold(const Thread& /*waiter*/, const Wait& /*wait*/, Time /*until*/) {}
  // After the wait's last slice and hold. `whole` has its end as its time, and its duration.
  virtual void on_wait(const Thread& /*waiter*/, const Wait& /*wait*/, const Record& /*whole*/) {}
  // The thread has had the CPU since its last switch, and is no longer known to.
  virtual void on_cpu_left(const Thread& /*thread*/, std::uint32_t /*cpu*/, Time /*until*/) {}
};

}  // namespace lookback::state
