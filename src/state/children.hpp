// Finds the span of another thread or process that a wait was for, by its header or its key.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "state/critical_path.hpp"
#include "state/senders.hpp"

namespace lookback::state {

using Calls = std::vector<PastThread::Call>;

// The headers that were sent for a request.
Calls calls_of(const Past& past, const Request& request, Time until);
// Those for the work that a thread is in at `time`, which began no earlier than `since`.
Calls calls_before(const Past& past, const PastThread& thread, Time time, Time since);

// The later, the surer that a child is the one that was waited for.
enum class Answered : std::uint8_t { elsewhere, unknown, on_the_connection, the_wait };

struct Callee {
  const Child* child;
  Time asked;
  Via via;
  bool is_inferred = false;
  Answered answered = Answered::unknown;
};

// What is known about the end of a wait.
struct Awaiting {
  Period period;
  const PastWait* wait = nullptr;  // null where no thread waits, as between two turns
  std::optional<Sender> sender{};
};

// The one that ended last, unless the wait's own evidence points elsewhere.
std::optional<Callee> callee_for(const Past& past, std::span<const Callee> candidates,
                                 const Awaiting& awaiting);

}  // namespace lookback::state
