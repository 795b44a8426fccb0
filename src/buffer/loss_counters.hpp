#pragma once

#include <cstdint>

#include "ring/encoding.hpp"

namespace lookback::buffer {

// The bytes of a Piece of Content::books.
struct LossCounters {
  std::uint64_t stored;  // records of the lane that every earlier piece together accounts for
  ring::Opening drops;
  ring::Owner owner;          // tid 0 if none; in a shared lane, the next record's thread
  ring::Nanos until;          // no record that is missing here is much later than this
  std::uint32_t torn;         // records that were passed over as unfinished, and now never will be
  std::uint32_t missed;       // the same, but which were finished and overwritten
  std::uint32_t is_clearing;  // the counts are a watermark, and all before it was cleared
  std::uint32_t is_damaged;   // a sub-buffer that comes next could not be copied
};

// Whether a position stays in front of a record that was still being written, and so in front of
// those after it, or passes over it.
enum class AtUnfinished : std::uint8_t { stay, pass };

// Where a reader stands in one lane.
struct LanePosition {
  std::uint32_t channel;
  std::uint32_t lane;
  std::uint64_t stored;
  std::uint64_t dropped;
  ring::Nanos time;
};

}  // namespace lookback::buffer
