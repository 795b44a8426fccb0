#include "analysis/lock_tracker.hpp"

#include <algorithm>

#include "analysis/functions.hpp"
#include "model/durations.hpp"
#include "model/profiling.hpp"

namespace lookback::analysis {
namespace {

// `record --locks` leaves out a release only if nobody has waited this long. So where a lock
// changed hands without one, the rest of the wait was the waiter's own delay in waking.
constexpr Duration kLongestUnrecordedHold = std::chrono::microseconds(100);

Time unrecorded_release(const LockTracker::Wait& wait, Time taken) {
  return std::min(taken, model::plus(wait.held_since, kLongestUnrecordedHold));
}

}  // namespace

void LockTracker::observe(const Record& record) {
  const EventType& type = *record.type;
  const std::uint32_t tid = record.origin->tid;
  if (type.name == model::kLockName) {
    type.kind == Kind::begin ? begin_wait(record) : end_wait(record);
  } else if (type.name == model::kUnlockName) {
    release(record);
  } else if (type.kind == Kind::lost && !model::is_from_kernel(record)) {
    // The end of a wait may be among the lost.
    std::erase_if(waits_, [tid](const auto& entry) { return tid == 0 || entry.first == tid; });
  }
}

void LockTracker::finish(Time end) {
  for (const auto& [tid, wait] : waits_) report(tid, wait, end);
  waits_.clear();
}

const LockTracker::Wait* LockTracker::wait_of(std::uint32_t tid) const {
  const auto found = waits_.find(tid);
  return found != waits_.end() ? &found->second : nullptr;
}

bool LockTracker::is_pending(std::uint32_t tid, Time time) const {
  return std::ranges::any_of(waits_, [&](const auto& entry) {
    const Wait& wait = entry.second;
    return (entry.first == tid || wait.holder_tid == tid) && wait.held_since <= time &&
           !wait.lock.is_condition();
  });
}

void LockTracker::begin_wait(const Record& begin) {
  waits_[begin.origin->tid] = {
      .lock = {std::string(model::text_in(begin, "wait")),
               std::string(model::text_in(begin, "lock_name")), model::number_in(begin, "lock")},
      .function = std::string(own_function(begin.stack)),
      .since = begin.time,
      .holder_tid = static_cast<std::uint32_t>(model::number_in(begin, "holder_tid")),
      .holder_function = std::string(model::text_in(begin, "holder_function")),
      .held_since = begin.time};
}

void LockTracker::end_wait(const Record& end) {
  const std::uint32_t tid = end.origin->tid;
  const auto node = waits_.extract(tid);
  if (node.empty()) return;
  const Wait& ended = node.mapped();
  if (model::number_in(end, "result") != 0) return report(tid, ended, end.time);  // it timed out
  report(tid, ended, unrecorded_release(ended, end.time));
  if (ended.lock.is_condition()) return;

  for (auto& [other, wait] : waits_) {
    // Readers don't keep each other out.
    if (wait.lock.address != ended.lock.address ||
        (wait.lock.kind == "read" && ended.lock.kind == "read")) {
      continue;
    }
    report(other, wait, unrecorded_release(wait, end.time));
    wait.holder_tid = tid;
    wait.holder_function = ended.function;
    wait.held_since = end.time;
  }
}

void LockTracker::release(const Record& unlock) {
  const std::uint64_t address = model::number_in(unlock, "lock");
  for (auto& [tid, wait] : waits_) {
    if (wait.lock.address != address) continue;
    if (wait.holder_tid != unlock.origin->tid || wait.holder_function.empty()) {
      wait.holder_function = own_function(unlock.stack);
    }
    wait.holder_tid = unlock.origin->tid;
    report(tid, wait, unlock.time);
    wait.holder_tid = 0;
    wait.held_since = unlock.time;
  }
}

void LockTracker::report(std::uint32_t waiter, const Wait& wait, Time until) const {
  if (wait.holder_tid != 0) on_hold_(waiter, wait, until);
}

}  // namespace lookback::analysis
