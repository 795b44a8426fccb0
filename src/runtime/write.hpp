// Every record that the inline path doesn't write.
#pragma once

#include <span>

#include "ring/shared_lane.hpp"
#include "runtime/draft.hpp"
#include "runtime/sites.hpp"

namespace lookback::runtime {

// A record whose values its caller writes afterwards.
struct InPlace {
  std::span<lookback_slot> slots;
  ring::Reservation reservation{};  // has no record if there was no room
};

struct Call {
  Site& site;
  std::span<const Part> parts;
  const void* caller;
  const ring::Nanos* time = nullptr;
  InPlace* in_place = nullptr;
  const Part* all_parts = nullptr;  // one for each of the site's types, if some are unwritten
};

// Returns false if the site is off or its filter says no. A counted loss is true.
bool write(const Call& call) noexcept;

// A record of the library's own, which has no switch, filter or context.
void write_own_record(Process& process, Draft draft) noexcept;

// One record of this thread, in the default channel.
void count_loss(ring::Cause cause) noexcept;

}  // namespace lookback::runtime
