// Reads what the kernel has counted for this thread, and records the differences.
//
// A reading is taken at the first record after each threshold. The time between two readings is a
// gap. A long gap ends in a silence, and gets a record of its own. Short gaps are those of a busy
// thread, and are joined, the more of them the older the span around them is. Time outside spans
// explains nothing, and is not recorded.
#pragma once

#include <cstdint>

#include "runtime/host.hpp"
#include "runtime/process.hpp"

namespace lookback::runtime {

// A zero-filled one has had no reading.
class Usage {
 public:
  struct Occasion {
    Work work;
    ring::Nanos long_span_since;  // of the innermost span that has lasted a threshold, or 0
    ring::Nanos threshold;
  };

  [[nodiscard]] ring::Nanos last_reading() const noexcept { return totals_.until; }

  void read(Process& process, const Occasion& occasion) noexcept;
  // Records the gaps that have been joined so far.
  void flush(Process& process) noexcept;

 private:
  ring::Nanos queued_in(const ring::UsageHead& gap, bool is_wanted, ring::Nanos threshold) noexcept;

  ring::UsageHead totals_;  // at the last reading
  ring::UsageHead joined_;
  ring::Nanos joined_for_;  // Occasion::long_span_since
  // The kernel's total of time in the run queue, when that was last read.
  ring::Nanos queue_total_;
  ring::Nanos off_since_queue_read_;
};

}  // namespace lookback::runtime
