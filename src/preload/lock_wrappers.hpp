// The wrappers of mutexes, read-write locks and condition variables. The profile library and the
// add-on of `record --locks` each include this in one file, after defining what they do with a
// wait:
//
//   void note_taken(const void* lock, const void* caller);
//   void note_release(const void* lock, const void* caller, bool may_be_awaited);
//   int wait_for_lock(ring::Call call, const void* lock, const void* caller, std::uint32_t holder,
//                     Block block);
//   int wait_on(const pthread_cond_t* condition, const void* mutex, const void* caller,
//               Block block);
//
// A lock is tried first, so one that is free costs no clock reading.
#pragma once

#include <pthread.h>

#include <cerrno>

#include "preload/next.hpp"
#include "ring/evidence.hpp"

// NOLINTBEGIN(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
namespace lookback::preload {
namespace {  // NOLINT(misc-anonymous-namespace-in-header): each includer has hooks of its own

// Without a version, x86-64 may give the condition variables of the year 2002.
constexpr const char* kConditionVersion = "GLIBC_2.3.2";

constexpr ring::Call kMutexCall = ring::call_named("pthread_mutex_lock");
constexpr ring::Call kReadCall = ring::call_named("pthread_rwlock_rdlock");
constexpr ring::Call kWriteCall = ring::call_named("pthread_rwlock_wrlock");

// glibc notes in the lock itself which thread has it, except for readers.
std::uint32_t holder_in(const pthread_mutex_t* mutex) {
  const int owner = __atomic_load_n(&mutex->__data.__owner, __ATOMIC_RELAXED);
  return owner > 0 && owner < INT32_MAX - 1 ? static_cast<std::uint32_t>(owner) : 0;
}

std::uint32_t holder_in(const pthread_rwlock_t* lock) {
  return static_cast<std::uint32_t>(__atomic_load_n(&lock->__data.__cur_writer, __ATOMIC_RELAXED));
}

// The word of an ordinary mutex is 1 while it is held and nobody waits.
bool may_be_awaited(const pthread_mutex_t* mutex) {
  return __atomic_load_n(&mutex->__data.__lock, __ATOMIC_RELAXED) != 1;
}

// glibc's trylock leaves a robust mutex locked if it is not recoverable, and every later wait for
// it would hang. A time-out in the past tries it without that.
[[gnu::noinline]] int try_robust(pthread_mutex_t* mutex) {
  const timespec past{};
  const int result = LOOKBACK_NEXT(pthread_mutex_timedlock)(mutex, &past);
  return result == ETIMEDOUT ? EBUSY : result;
}

constinit Next<int(pthread_mutex_t*)> mutex_trylock
    [[gnu::section("lookback_next"), gnu::used]] ("pthread_mutex_trylock");

[[gnu::always_inline]] inline int try_before_waiting(pthread_mutex_t* mutex) {
  constexpr int kRobustKind = 16;
  if ((__atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & kRobustKind) != 0) [[unlikely]]
    return try_robust(mutex);
  return mutex_trylock(mutex);
}

[[gnu::always_inline]] inline int noting(const void* lock, const void* caller, int result) {
  if (result == 0 || result == EOWNERDEAD) [[likely]]
    note_taken(lock, caller);
  return result;
}

template <class Lock, class Block>
[[gnu::noinline]] int acquire_slowly(ring::Call call, const Lock* lock, const void* caller,
                                     int tried, Block block) {
  if (tried == EOWNERDEAD) return noting(lock, caller, tried);
  return noting(
      lock, caller,
      tried == EBUSY ? wait_for_lock(call, lock, caller, holder_in(lock), block) : block());
}

// `tried` is what trying the lock gave, and `block` waits for it.
template <class Lock, class Block>
[[gnu::always_inline]] inline int acquire(ring::Call call, const Lock* lock, const void* caller,
                                          int tried, Block block) {
  if (tried != 0) [[unlikely]]
    return acquire_slowly(call, lock, caller, tried, block);
  note_taken(lock, caller);
  return 0;
}

template <class Block>
[[gnu::always_inline]] inline int await(const pthread_cond_t* condition,
                                        const pthread_mutex_t* mutex, const void* caller,
                                        Block block) {
  note_release(mutex, caller, may_be_awaited(mutex));
  return wait_on(condition, mutex, caller, block);
}

int try_to_read(pthread_rwlock_t* lock) { return LOOKBACK_NEXT(pthread_rwlock_tryrdlock)(lock); }
int try_to_write(pthread_rwlock_t* lock) { return LOOKBACK_NEXT(pthread_rwlock_trywrlock)(lock); }

}  // namespace

LOOKBACK_INTERPOSE int pthread_mutex_lock(pthread_mutex_t* lock) noexcept {
  return acquire(kMutexCall, lock, LOOKBACK_CALLER, try_before_waiting(lock),
                 [=] { return LOOKBACK_NEXT(pthread_mutex_lock)(lock); });
}

LOOKBACK_INTERPOSE int pthread_mutex_timedlock(pthread_mutex_t* lock,
                                               const timespec* until) noexcept {
  return acquire(kMutexCall, lock, LOOKBACK_CALLER, try_before_waiting(lock),
                 [=] { return LOOKBACK_NEXT(pthread_mutex_timedlock)(lock, until); });
}

LOOKBACK_INTERPOSE int pthread_mutex_clocklock(pthread_mutex_t* lock, clockid_t clock,
                                               const timespec* until) noexcept {
  return acquire(kMutexCall, lock, LOOKBACK_CALLER, try_before_waiting(lock),
                 [=] { return LOOKBACK_NEXT(pthread_mutex_clocklock)(lock, clock, until); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return acquire(kReadCall, lock, LOOKBACK_CALLER, try_to_read(lock),
                 [=] { return LOOKBACK_NEXT(pthread_rwlock_rdlock)(lock); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_timedrdlock(pthread_rwlock_t* lock,
                                                  const timespec* until) noexcept {
  return acquire(kReadCall, lock, LOOKBACK_CALLER, try_to_read(lock),
                 [=] { return LOOKBACK_NEXT(pthread_rwlock_timedrdlock)(lock, until); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_clockrdlock(pthread_rwlock_t* lock, clockid_t clock,
                                                  const timespec* until) noexcept {
  return acquire(kReadCall, lock, LOOKBACK_CALLER, try_to_read(lock),
                 [=] { return LOOKBACK_NEXT(pthread_rwlock_clockrdlock)(lock, clock, until); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  return acquire(kWriteCall, lock, LOOKBACK_CALLER, try_to_write(lock),
                 [=] { return LOOKBACK_NEXT(pthread_rwlock_wrlock)(lock); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_timedwrlock(pthread_rwlock_t* lock,
                                                  const timespec* until) noexcept {
  return acquire(kWriteCall, lock, LOOKBACK_CALLER, try_to_write(lock),
                 [=] { return LOOKBACK_NEXT(pthread_rwlock_timedwrlock)(lock, until); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_clockwrlock(pthread_rwlock_t* lock, clockid_t clock,
                                                  const timespec* until) noexcept {
  return acquire(kWriteCall, lock, LOOKBACK_CALLER, try_to_write(lock),
                 [=] { return LOOKBACK_NEXT(pthread_rwlock_clockwrlock)(lock, clock, until); });
}

LOOKBACK_INTERPOSE int pthread_mutex_trylock(pthread_mutex_t* lock) noexcept {
  return noting(lock, LOOKBACK_CALLER, mutex_trylock(lock));
}

LOOKBACK_INTERPOSE int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) noexcept {
  return noting(lock, LOOKBACK_CALLER, try_to_read(lock));
}

LOOKBACK_INTERPOSE int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) noexcept {
  return noting(lock, LOOKBACK_CALLER, try_to_write(lock));
}

LOOKBACK_INTERPOSE int pthread_mutex_unlock(pthread_mutex_t* lock) noexcept {
  note_release(lock, LOOKBACK_CALLER, may_be_awaited(lock));
  return LOOKBACK_NEXT(pthread_mutex_unlock)(lock);
}

LOOKBACK_INTERPOSE int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  note_release(lock, LOOKBACK_CALLER, true);
  return LOOKBACK_NEXT(pthread_rwlock_unlock)(lock);
}

LOOKBACK_INTERPOSE int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  return await(condition, mutex, LOOKBACK_CALLER, [=] {
    return LOOKBACK_NEXT(pthread_cond_wait, kConditionVersion)(condition, mutex);
  });
}

LOOKBACK_INTERPOSE int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                              const timespec* until) {
  return await(condition, mutex, LOOKBACK_CALLER, [=] {
    return LOOKBACK_NEXT(pthread_cond_timedwait, kConditionVersion)(condition, mutex, until);
  });
}

LOOKBACK_INTERPOSE int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                                              clockid_t clock, const timespec* until) {
  return await(condition, mutex, LOOKBACK_CALLER, [=] {
    return LOOKBACK_NEXT(pthread_cond_clockwait)(condition, mutex, clock, until);
  });
}

}  // namespace lookback::preload
// NOLINTEND(misc-definitions-in-headers, readability-inconsistent-declaration-parameter-name)
