#include "state/locks.hpp"

#include <algorithm>

#include "base/durations.hpp"
#include "base/range.hpp"
#include "model/keys.hpp"
#include "state/functions.hpp"

namespace lookback::state {
namespace {

// `record --locks` leaves out a release only if nobody has waited this long. So where a lock
// changed hands without one, the rest of the wait was the waiter's own delay in waking.
constexpr Duration kLongestUnrecordedHold = std::chrono::microseconds(100);

Time unrecorded_release(const Wait& wait, Time taken) {
  return std::min(taken, base::plus(wait.held_since, kLongestUnrecordedHold));
}

}  // namespace

Awaited awaited_in(const model::WaitBegin& begin) {
  return {begin.kind,
          std::string(begin.name),
          begin.address,
          std::string(begin.call),
          begin.holder_pid.value_or(0),
          std::string(begin.outside_waker)};
}

auto Locks::waiters_for(std::uint32_t process, std::uint64_t address) const {
  return base::Range(waiters_.lower_bound({process, address, 0}),
                     waiters_.upper_bound({process, address, UINT32_MAX}));
}

void Locks::begin_wait(Thread& thread, const Record& begin, const model::WaitBegin& view) {
  cut_wait(thread, begin.time);
  Wait& wait = thread.wait.emplace(Wait{model::KeptRecord(begin), awaited_in(view),
                                        own_function(begin.stack), std::nullopt, begin.time});
  if (view.holder_tid)
    wait.holder = {*view.holder_tid, std::string(view.holder_function), view.waker_pid.value_or(0)};
  waiters_[{model::process_of(thread.key), view.address, thread.origin.tid}] = {&thread, &wait};
}

void Locks::end_wait(Thread& thread, const Record& whole) {
  if (!thread.wait) return;
  Wait& ended = *thread.wait;
  const std::uint32_t process = model::process_of(thread.key);
  const bool took_lock = ended.object.is_lock() && model::wait_succeeded(whole) == true;
  waiters_.erase({process, ended.object.address, thread.origin.tid});
  end_hold({&thread, &ended}, took_lock ? unrecorded_release(ended, whole.time)
                                        : std::max(model::woken_at(whole), ended.held_since));
  for (const auto& [key, other] : waiters_for(process, ended.object.address)) {
    if (!took_lock) break;
    Wait& wait = *other.wait;
    // Readers don't keep each other out.
    if (wait.object.kind == model::WaitKind::read && ended.object.kind == model::WaitKind::read)
      continue;
    end_hold(other, unrecorded_release(wait, whole.time));
    wait.holder = {thread.origin.tid, std::string(ended.function)};
    wait.held_since = whole.time;
  }
  observer_->on_wait(thread, ended, whole);
  thread.wait.reset();
}

void Locks::cut_wait(Thread& thread, Time until) {
  if (!thread.wait) return;
  Record whole = thread.wait->begin.view();
  whole.duration = base::between(whole.time, until);
  whole.time = until;
  end_wait(thread, whole);
}

void Locks::release(const Record& release, std::uint64_t address) {
  const std::uint32_t tid = release.origin->tid;
  for (const auto& [key, waiter] : waiters_for(model::process_key(release), address)) {
    std::optional<Holder>& holder = waiter.wait->holder;
    // In code built without inlining, the wait's begin could name only the C++ library.
    if (!holder || holder->tid != tid || holder->function.empty()) {
      holder = {tid, std::string(own_function(release.stack))};
    }
    end_hold(waiter, release.time);
    holder.reset();
    waiter.wait->held_since = release.time;
  }
}

void Locks::end_hold(const Waiter& waiter, Time until) const {
  if (waiter.wait->holder) observer_->on_hold(*waiter.thread, *waiter.wait, until);
}

bool Locks::has_untold_hold(std::uint64_t thread, Time time) const {
  const std::uint32_t process = model::process_of(thread);
  return std::any_of(
      waiters_.lower_bound({process, 0, 0}),
      waiters_.upper_bound({process, UINT64_MAX, UINT32_MAX}), [&](const auto& entry) {
        const Wait& wait = *entry.second.wait;
        const bool holds = wait.holder && entry.second.thread->key_of(*wait.holder) == thread;
        return (holds || entry.second.thread->key == thread) && wait.held_since <= time &&
               (wait.object.is_lock() || wait.holder);
      });
}

}  // namespace lookback::state
