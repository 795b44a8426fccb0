// Finds who ended a wait on a socket or a pipe, from the sends that were recorded.
#pragma once

#include "state/past.hpp"

namespace lookback::state {

// The clocks of two processes on one machine agree this well.
inline constexpr Duration kClockError = std::chrono::microseconds(200);

struct Sender {
  const PastSend* send;
  bool is_inferred;  // nothing but the time tells that it is of the same connection
};

// Empty unless exactly one thread can have ended it.
std::optional<Sender> sender_for(const Past& past, const PastThread& waiter, const PastWait& wait);

}  // namespace lookback::state
