// The wrappers of calls with which threads wait for each other, and wake each other.
#include <pthread.h>
#include <semaphore.h>

#include "preload/next.hpp"
#include "profile/interruptions.hpp"
#include "profile/threads.hpp"
#include "profile/unwinder.hpp"
#include "profile/waits.hpp"

// What lock_wrappers.hpp needs.
namespace lookback::preload {
namespace {

using profile::this_thread;
using ring::HeldLocks;

[[gnu::noinline]] void forget_held(HeldLocks& held, std::uint64_t index) {
  std::copy(held.locks + index + 1, held.locks + held.count, held.locks + index);
  --held.count;
}

[[gnu::always_inline]] inline void push_held(const void* lock, const void* caller) {
  HeldLocks& held = this_thread.slot->held;
  if (held.count >= HeldLocks::kMost) [[unlikely]] {
    held.count = HeldLocks::kMost;
    forget_held(held, 0);
  }
  const std::uint64_t count = held.count;
  held.locks[count] = {reinterpret_cast<std::uintptr_t>(lock),
                       reinterpret_cast<std::uintptr_t>(caller)};
  std::atomic_signal_fence(std::memory_order_release);
  held.count = count + 1;
}

// A lock is no reason to make a buffer in a forked child, or to attach a thread from inside malloc.
bool has_slot() {
  return this_thread.header != nullptr && !this_thread.has_ended &&
         this_thread.header == profile::present_header();
}

[[gnu::noinline]] void note_taken_slowly(const void* lock, const void* caller) {
  if (has_slot()) push_held(lock, caller);
}

[[gnu::always_inline]] inline void note_taken(const void* lock, const void* caller) {
  this_thread.is_attached() ? push_held(lock, caller) : note_taken_slowly(lock, caller);
}

// The holder's stack is recorded only behind a wait of a threshold, and then once for each.
[[gnu::noinline]] void record_release(profile::Note& note, const void* lock) {
  const ring::KeepErrno keep;
  if (!profile::attach() || !this_thread.profile->is_on(ring::Part::waits)) return;
  const ring::Nanos now = profile::host().now().time();
  if (now - note.awaited_since.load() < ring::Nanos(this_thread.profile->threshold)) return;
  note.awaited_since.store(now);
  const ring::ReleaseHead head{reinterpret_cast<std::uintptr_t>(lock)};
  profile::Stack stack = profile::stack_here();
  stack.add_module(profile::module_of_variable(head.lock));
  profile::host().write({ring::Evidence::release,
                         profile::bytes_of(head),
                         {},
                         stack.addresses(),
                         stack.modules(),
                         &this_thread.slot->name});
}

[[gnu::noinline]] void note_release_slowly(const void* lock, bool may_be_awaited) {
  if (profile::Note& note = profile::note_for(lock);
      may_be_awaited && note.waiters.load() != 0 && note.address.load() == lock) {
    record_release(note, lock);
  }
  if (!has_slot()) return;
  HeldLocks& held = this_thread.slot->held;
  for (std::uint64_t index = std::min<std::uint64_t>(held.count, HeldLocks::kMost); index-- != 0;) {
    if (held.locks[index].lock == reinterpret_cast<std::uintptr_t>(lock))
      return forget_held(held, index);
  }
}

[[gnu::always_inline]] inline void note_release(const void* lock, const void* /*caller*/,
                                                bool may_be_awaited) {
  if (!may_be_awaited && this_thread.is_attached()) [[likely]] {
    HeldLocks& held = this_thread.slot->held;
    const std::uint64_t last = held.count - 1;
    if (last < HeldLocks::kMost && held.locks[last].lock == reinterpret_cast<std::uintptr_t>(lock))
        [[likely]] {
      held.count = last;
      return;
    }
  }
  note_release_slowly(lock, may_be_awaited);
}

template <class Block>
[[gnu::always_inline]] inline int wait_for_lock(ring::Call call, const void* lock,
                                                const void* /*caller*/, std::uint32_t holder,
                                                Block block) {
  profile::Note& note = profile::note_for(lock);
  const bool is_first = note.waiters.fetch_add(1) == 0;
  const bool is_other_lock = note.address.exchange(lock) != lock;
  profile::Target target = profile::Target::at(lock);
  target.other_tid = holder;
  profile::Wait wait;
  begin_wait(wait, __builtin_frame_address(0), call, target);
  if (wait.slot != nullptr && (is_first || is_other_lock)) note.awaited_since.store(wait.since);
  const int result = block();
  note.waiters.fetch_sub(1);
  end_wait(wait, target, [result] { return result == EOWNERDEAD ? 0 : result; });
  return result;
}

template <class Block>
[[gnu::always_inline]] inline int wait_on(const pthread_cond_t* condition, const void* mutex,
                                          const void* caller, Block block) {
  const int result = profile::wait_to_be_woken(ring::call_named("pthread_cond_wait"), condition,
                                               block, profile::kReturnsError);
  if (result != EPERM) note_taken(mutex, caller);
  return result;
}

}  // namespace
}  // namespace lookback::preload

#include "preload/lock_wrappers.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
namespace lookback::profile {

using preload::kConditionVersion;
using ring::call_named;

namespace {

Target thread_target(pthread_t thread) {
  Target target = Target::none();
  // glibc answers a join of no thread with ESRCH.
  if (thread != 0) target.other_tid = tid_of(thread);
  return target;
}

}  // namespace

LOOKBACK_INTERPOSE int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  note_wake(condition);
  return LOOKBACK_NEXT(pthread_cond_signal, kConditionVersion)(condition);
}

LOOKBACK_INTERPOSE int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  note_wake(condition);
  return LOOKBACK_NEXT(pthread_cond_broadcast, kConditionVersion)(condition);
}

LOOKBACK_INTERPOSE int sem_post(sem_t* semaphore) noexcept {
  note_wake(semaphore);
  return LOOKBACK_NEXT(sem_post)(semaphore);
}

LOOKBACK_INTERPOSE int sem_wait(sem_t* semaphore) {
  return wait_to_be_woken(
      call_named("sem_wait"), semaphore, [=] { return LOOKBACK_NEXT(sem_wait)(semaphore); },
      kSetsErrno);
}

LOOKBACK_INTERPOSE int sem_timedwait(sem_t* semaphore, const timespec* until) {
  const auto call = [=] { return LOOKBACK_NEXT(sem_timedwait)(semaphore, until); };
  return wait_to_be_woken(
      call_named("sem_wait"), semaphore, [=] { return despite_samples(call); }, kSetsErrno);
}

LOOKBACK_INTERPOSE int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* until) {
  const auto call = [=] { return LOOKBACK_NEXT(sem_clockwait)(semaphore, clock, until); };
  return wait_to_be_woken(
      call_named("sem_wait"), semaphore, [=] { return despite_samples(call); }, kSetsErrno);
}

LOOKBACK_INTERPOSE int pthread_join(pthread_t thread, void** result) {
  return wait_in(
      call_named("pthread_join"), thread_target(thread),
      [=] { return LOOKBACK_NEXT(pthread_join)(thread, result); }, kReturnsError);
}

LOOKBACK_INTERPOSE int pthread_timedjoin_np(pthread_t thread, void** result,
                                            const timespec* until) {
  return wait_in(
      call_named("pthread_join"), thread_target(thread),
      [=] { return LOOKBACK_NEXT(pthread_timedjoin_np)(thread, result, until); }, kReturnsError);
}

LOOKBACK_INTERPOSE int pthread_clockjoin_np(pthread_t thread, void** result, clockid_t clock,
                                            const timespec* until) {
  return wait_in(
      call_named("pthread_join"), thread_target(thread),
      [=] { return LOOKBACK_NEXT(pthread_clockjoin_np)(thread, result, clock, until); },
      kReturnsError);
}

// The last thread to arrive is the one that ends the wait.
LOOKBACK_INTERPOSE int pthread_barrier_wait(pthread_barrier_t* barrier) noexcept {
  note_wake(barrier);
  return wait_to_be_woken(
      call_named("pthread_barrier_wait"), barrier,
      [=] { return LOOKBACK_NEXT(pthread_barrier_wait)(barrier); },
      [](int result, Target& /*target*/) { return std::max(result, 0); });
}

}  // namespace lookback::profile
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
