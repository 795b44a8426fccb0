// Dates a buffer's records, across steps of the wall clock and suspends. See ring/wall_clock.hpp.
#pragma once

#include <cstdint>
#include <vector>

#include "ring/layout.hpp"

namespace lookback::buffer {

struct Suspend {
  ring::Nanos end;  // records from this time on came after it
  ring::Nanos length;
};

// For how long the machine was suspended after a record of this time.
ring::Nanos suspended_since(const std::vector<Suspend>& suspends, ring::Nanos time);

// A record's date is its time, plus `epoch_offset`, less the suspends since.
struct Dating {
  // From what the process has noted, which it does only when it records.
  static Dating of(const ring::Header& header);

  // Adds what has happened since to the clocks of a process that is running with this pid.
  void catch_up_with(std::uint32_t pid);
  // The same, from the buffer that the process made after an exec.
  void catch_up_with(const Dating& later, ring::Nanos created);

  ring::Nanos epoch_offset{};
  std::vector<Suspend> suspends;
  ring::Nanos slept{};       // since the machine started
  bool knows_slept = false;  // an older library doesn't note it
};

}  // namespace lookback::buffer
