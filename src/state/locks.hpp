// Works out who held a lock while others waited for it.
//
// A wait's begin names the holder at that moment. After that the lock may change hands, which shows
// in two ways: a holder's release is recorded, or another waiter's wait ends with the lock. So each
// wait is cut into holds, and what is left between them is the waiter's own delay in waking.
//
// Any other wait is one hold, by the thread that ended it if that is known, until it signalled.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>

#include "state/observer.hpp"

namespace lookback::state {

class Locks {
 public:
  explicit Locks(Observer& observer) : observer_(&observer) {}

  // The thread must not move until its wait has ended.
  void begin_wait(Thread& thread, const Record& begin, const model::WaitBegin& view);
  // These two do nothing to a thread that isn't waiting. See Observer::on_wait() for `whole`.
  void end_wait(Thread& thread, const Record& whole);
  // For a wait whose end is not in the trace.
  void cut_wait(Thread& thread, Time until);
  void release(const Record& release, std::uint64_t address);

  // Whether a hold that began by `time` is yet to be told of, with the thread on either side of it.
  [[nodiscard]] bool has_untold_hold(std::uint64_t thread, Time time) const;

 private:
  using Key = std::tuple<std::uint32_t, std::uint64_t, std::uint32_t>;  // process, lock and tid
  struct Waiter {
    const Thread* thread;
    Wait* wait;
  };

  [[nodiscard]] auto waiters_for(std::uint32_t process, std::uint64_t address) const;
  void end_hold(const Waiter& waiter, Time until) const;

  Observer* observer_;
  std::map<Key, Waiter> waiters_;
};

}  // namespace lookback::state
