// `record --locks`: each wait for a mutex, a read-write lock or a condition variable is a span.
//
// A lock is tried first. If that works, the only cost is a note of who holds it, for a later
// waiter.
#include <pthread.h>
#include <unistd.h>

#include <ctime>

#include "preload/addon.hpp"

namespace lookback::preload {
namespace {

enum class Wait : std::uint8_t { mutex, read, write, condition };

constexpr lookback_label kWaitLabels[] = {
    {"mutex", 0}, {"read", 1}, {"write", 2}, {"condition", 3}};
constexpr lookback_field kLockField = field(detail::addons::kLock, LOOKBACK_TYPE_POINTER);
constexpr lookback_field kBeginFields[] = {
    {sizeof(lookback_field), "wait", LOOKBACK_TYPE_U8, 0, nullptr, kWaitLabels, 4, 0},
    kLockField,
    field("holder_tid", LOOKBACK_TYPE_U32),
    field(detail::addons::kHolderAddress, LOOKBACK_TYPE_POINTER),
    kAddressesField,
    kModulesField};
constexpr lookback_field kEndFields[] = {field("result", LOOKBACK_TYPE_I32)};
constexpr lookback_field kUnlockFields[] = {kLockField, kAddressesField, kModulesField};

constinit Event wait_begins("lookback.lock", LOOKBACK_KIND_BEGIN, kBeginFields);
constinit Event wait_ends("lookback.lock", LOOKBACK_KIND_END, kEndFields);
constinit Event unlocked("lookback.unlock", LOOKBACK_KIND_EVENT, kUnlockFields);
constinit Event still_waiting(detail::addons::kStillWaiting);

// A holder's stack takes microseconds to walk, so it is recorded only behind a wait this long.
constexpr std::int64_t kLongWaitNanoseconds = 100'000;

// Locks that share a note displace each other, and the holder is then unknown.
struct alignas(64) Note {
  std::atomic<const void*> lock;
  std::atomic<std::uint64_t> holder;  // one word, so that its halves belong together: see hold()
  std::atomic<const void*> awaited;
  std::atomic<std::int64_t> awaited_since;
  std::atomic<std::uint32_t> waiters;
  std::atomic<std::uint32_t> tid;
};

constexpr int kNoteBits = 12;
constexpr int kAddressBits = 48;
constinit Note notes[1 << kNoteBits]{};

constinit std::atomic<std::uint32_t> open_waits;

thread_local std::uint32_t own_tid;
thread_local std::uint32_t waits_so_far;

Note& note_for(const void* lock) {
  return notes[reinterpret_cast<std::uintptr_t>(lock) * 0x9E37'79B9'7F4A'7C15 >> (64 - kNoteBits)];
}

std::int64_t now() {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// The low bits of the tid go above the address, for a waiter to check against the whole.
void hold(const void* lock, const void* caller) {
  if (own_tid == 0) [[unlikely]] {
    own_tid = static_cast<std::uint32_t>(gettid());
  }
  Note& note = note_for(lock);
  note.lock.store(lock, std::memory_order_relaxed);
  note.tid.store(own_tid, std::memory_order_relaxed);
  note.holder.store(
      std::uint64_t{own_tid} << kAddressBits | (reinterpret_cast<std::uintptr_t>(caller) - 1),
      std::memory_order_release);
}

struct Holder {
  std::uint32_t tid = 0;
  std::uint64_t address = 0;
};

Holder holder_of(const void* lock) {
  const Note& note = note_for(lock);
  const std::uint64_t holder = note.holder.load(std::memory_order_acquire);
  const std::uint32_t tid = note.tid.load(std::memory_order_relaxed);
  if (note.lock.load(std::memory_order_relaxed) != lock || holder == 0 ||
      holder >> kAddressBits != static_cast<std::uint16_t>(tid)) {
    return {};
  }
  return {tid, holder & ((std::uint64_t{1} << kAddressBits) - 1)};
}

// Gives the number of the span, or 0 if it is not recorded.
[[gnu::noinline]] std::uint64_t begin_wait(Wait wait, const void* lock, const void* caller) {
  if (Inside::already()) return 0;
  const Holder holder = wait == Wait::condition ? Holder{} : holder_of(lock);
  const Inside inside;
  if (!wait_begins.is_enabled() || !wait_ends.is_enabled()) return 0;
  Callers callers(caller);
  callers.add_module_of(reinterpret_cast<std::uintptr_t>(lock));
  callers.add_module_of(holder.address);
  // Far from the numbers of the program's own spans, which count from 1.
  const std::uint64_t number = 0x8000'0000U | ++waits_so_far;
  wait_begins.emit({value_of(number), value_of(wait), value_of(lock), value_of(holder.tid),
                    value_of(holder.address), callers.addresses(), callers.modules()});
  open_waits.fetch_add(1, std::memory_order_relaxed);
  return number;
}

void end_wait(std::uint64_t number, std::int32_t result) {
  if (number == 0) return;
  open_waits.fetch_sub(1, std::memory_order_relaxed);
  wait_ends.emit({value_of(number), value_of(result)});
}

// `tried` is what trying the lock gave, and `block` waits for it.
template <typename Block>
int acquire(Wait wait, const void* lock, const void* caller, int tried, Block block) {
  int result = tried;
  if (tried != 0 && tried != EOWNERDEAD) [[unlikely]] {
    if (tried != EBUSY) return block();
    Note& note = note_for(lock);
    if (note.waiters.fetch_add(1) == 0) note.awaited_since.store(now());
    note.awaited.store(lock);
    const std::uint64_t number = begin_wait(wait, lock, caller);
    result = block();
    note.waiters.fetch_sub(1);
    end_wait(number, result);
  }
  if (result == 0 || result == EOWNERDEAD) hold(lock, caller);
  return result;
}

int tried(const void* lock, const void* caller, int result) {
  if (result == 0) hold(lock, caller);
  return result;
}

[[gnu::noinline]] void record_unlock(Note& note, const void* lock, const void* caller) {
  if (Inside::already() || note.awaited.load() != lock ||
      now() - note.awaited_since.load() < kLongWaitNanoseconds) {
    return;
  }
  const Inside inside;
  if (!unlocked.is_enabled()) return;
  Callers callers(caller);
  callers.add_module_of(reinterpret_cast<std::uintptr_t>(lock));
  unlocked.emit({value_of(lock), callers.addresses(), callers.modules()});
  note.awaited_since.store(now());
}

void release(const void* lock, const void* caller) {
  Note& note = note_for(lock);
  if (note.waiters.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    record_unlock(note, lock, caller);
  }
  // Or a waiter would blame this thread while the next holder has not yet left its note.
  note.holder.store(0, std::memory_order_relaxed);
}

struct ConditionWait {
  const pthread_mutex_t* mutex;
  const void* caller;
  std::uint64_t number;
  int result = ECANCELED;
};

void end_condition_wait(void* state) {
  const auto& wait = *static_cast<const ConditionWait*>(state);
  hold(wait.mutex, wait.caller);
  end_wait(wait.number, wait.result);
}

// Without exceptions, a thread that is cancelled in the wait runs clean-up handlers but no
// destructors.
template <typename Block>
int await(const pthread_cond_t* condition, const pthread_mutex_t* mutex, const void* caller,
          Block block) {
  release(mutex, caller);
  ConditionWait wait{mutex, caller, begin_wait(Wait::condition, condition, caller)};
  pthread_cleanup_push(end_condition_wait, &wait);
  wait.result = block();
  pthread_cleanup_pop(1);
  return wait.result;
}

[[gnu::constructor]] void start_afresh_at_fork() {
  pthread_atfork(nullptr, nullptr, [] {
    open_waits = own_tid = 0;
    // The waiters stay in the parent. Reading first spares the child a copy of every page.
    for (Note& note : notes) {
      if (note.waiters.load(std::memory_order_relaxed) != 0) note.waiters.store(0);
    }
  });
}

// The idle threads of a pool often end with the process, and must not seem to wait beyond it.
[[gnu::destructor]] void mark_open_waits() {
  const Inside inside;
  if (open_waits.load() != 0 && still_waiting.is_enabled()) still_waiting.emit({});
}

using Mutex = pthread_mutex_t;
using RwLock = pthread_rwlock_t;
using Condition = pthread_cond_t;

// Without a version, x86-64 may give the condition variables of the year 2002.
constexpr const char* kConditionVersion = "GLIBC_2.3.2";

constinit Next<int(Mutex*)> mutex_lock("pthread_mutex_lock");
constinit Next<int(Mutex*)> mutex_trylock("pthread_mutex_trylock");
constinit Next<int(Mutex*)> mutex_unlock("pthread_mutex_unlock");
constinit Next<int(Mutex*, const timespec*)> mutex_timedlock("pthread_mutex_timedlock");
constinit Next<int(Mutex*, clockid_t, const timespec*)> mutex_clocklock("pthread_mutex_clocklock");
constinit Next<int(RwLock*)> rdlock("pthread_rwlock_rdlock");
constinit Next<int(RwLock*)> wrlock("pthread_rwlock_wrlock");
constinit Next<int(RwLock*)> tryrdlock("pthread_rwlock_tryrdlock");
constinit Next<int(RwLock*)> trywrlock("pthread_rwlock_trywrlock");
constinit Next<int(RwLock*)> rwlock_unlock("pthread_rwlock_unlock");
constinit Next<int(RwLock*, const timespec*)> timedrdlock("pthread_rwlock_timedrdlock");
constinit Next<int(RwLock*, const timespec*)> timedwrlock("pthread_rwlock_timedwrlock");
constinit Next<int(RwLock*, clockid_t, const timespec*)> clockrdlock("pthread_rwlock_clockrdlock");
constinit Next<int(RwLock*, clockid_t, const timespec*)> clockwrlock("pthread_rwlock_clockwrlock");
constinit Next<int(Condition*, Mutex*)> cond_wait("pthread_cond_wait", kConditionVersion);
constinit Next<int(Condition*, Mutex*, const timespec*)> cond_timedwait("pthread_cond_timedwait",
                                                                        kConditionVersion);
constinit Next<int(Condition*, Mutex*, clockid_t, const timespec*)> cond_clockwait(
    "pthread_cond_clockwait");

// glibc's trylock leaves a robust mutex locked if it is not recoverable, and every later wait for
// it would hang. A time-out in the past tries it without that.
int try_before_waiting(Mutex* mutex) {
  constexpr int kRobustKind = 16;
  if ((__atomic_load_n(&mutex->__data.__kind, __ATOMIC_RELAXED) & kRobustKind) == 0) [[likely]] {
    return mutex_trylock(mutex);
  }
  const timespec past{};
  const int result = mutex_timedlock(mutex, &past);
  return result == ETIMEDOUT ? EBUSY : result;
}

}  // namespace

void look_up_all() {
  look_up(mutex_lock, mutex_trylock, mutex_unlock, mutex_timedlock, mutex_clocklock, rdlock, wrlock,
          tryrdlock, trywrlock, rwlock_unlock, timedrdlock, timedwrlock, clockrdlock, clockwrlock,
          cond_wait, cond_timedwait, cond_clockwait);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

LOOKBACK_INTERPOSE int pthread_mutex_lock(Mutex* mutex) noexcept {
  return acquire(Wait::mutex, mutex, LOOKBACK_CALLER, try_before_waiting(mutex),
                 [=] { return mutex_lock(mutex); });
}

LOOKBACK_INTERPOSE int pthread_mutex_timedlock(Mutex* mutex, const timespec* until) noexcept {
  return acquire(Wait::mutex, mutex, LOOKBACK_CALLER, try_before_waiting(mutex),
                 [=] { return mutex_timedlock(mutex, until); });
}

LOOKBACK_INTERPOSE int pthread_mutex_clocklock(Mutex* mutex, clockid_t clock,
                                               const timespec* until) noexcept {
  return acquire(Wait::mutex, mutex, LOOKBACK_CALLER, try_before_waiting(mutex),
                 [=] { return mutex_clocklock(mutex, clock, until); });
}

LOOKBACK_INTERPOSE int pthread_mutex_trylock(Mutex* mutex) noexcept {
  return tried(mutex, LOOKBACK_CALLER, mutex_trylock(mutex));
}

LOOKBACK_INTERPOSE int pthread_mutex_unlock(Mutex* mutex) noexcept {
  release(mutex, LOOKBACK_CALLER);
  return mutex_unlock(mutex);
}

LOOKBACK_INTERPOSE int pthread_rwlock_rdlock(RwLock* lock) noexcept {
  return acquire(Wait::read, lock, LOOKBACK_CALLER, tryrdlock(lock), [=] { return rdlock(lock); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_timedrdlock(RwLock* lock, const timespec* until) noexcept {
  return acquire(Wait::read, lock, LOOKBACK_CALLER, tryrdlock(lock),
                 [=] { return timedrdlock(lock, until); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_clockrdlock(RwLock* lock, clockid_t clock,
                                                  const timespec* until) noexcept {
  return acquire(Wait::read, lock, LOOKBACK_CALLER, tryrdlock(lock),
                 [=] { return clockrdlock(lock, clock, until); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_tryrdlock(RwLock* lock) noexcept {
  return tried(lock, LOOKBACK_CALLER, tryrdlock(lock));
}

LOOKBACK_INTERPOSE int pthread_rwlock_wrlock(RwLock* lock) noexcept {
  return acquire(Wait::write, lock, LOOKBACK_CALLER, trywrlock(lock), [=] { return wrlock(lock); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_timedwrlock(RwLock* lock, const timespec* until) noexcept {
  return acquire(Wait::write, lock, LOOKBACK_CALLER, trywrlock(lock),
                 [=] { return timedwrlock(lock, until); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_clockwrlock(RwLock* lock, clockid_t clock,
                                                  const timespec* until) noexcept {
  return acquire(Wait::write, lock, LOOKBACK_CALLER, trywrlock(lock),
                 [=] { return clockwrlock(lock, clock, until); });
}

LOOKBACK_INTERPOSE int pthread_rwlock_trywrlock(RwLock* lock) noexcept {
  return tried(lock, LOOKBACK_CALLER, trywrlock(lock));
}

LOOKBACK_INTERPOSE int pthread_rwlock_unlock(RwLock* lock) noexcept {
  release(lock, LOOKBACK_CALLER);
  return rwlock_unlock(lock);
}

LOOKBACK_INTERPOSE int pthread_cond_wait(Condition* condition, Mutex* mutex) {
  return await(condition, mutex, LOOKBACK_CALLER, [=] { return cond_wait(condition, mutex); });
}

LOOKBACK_INTERPOSE int pthread_cond_timedwait(Condition* condition, Mutex* mutex,
                                              const timespec* until) {
  return await(condition, mutex, LOOKBACK_CALLER,
               [=] { return cond_timedwait(condition, mutex, until); });
}

LOOKBACK_INTERPOSE int pthread_cond_clockwait(Condition* condition, Mutex* mutex, clockid_t clock,
                                              const timespec* until) {
  return await(condition, mutex, LOOKBACK_CALLER,
               [=] { return cond_clockwait(condition, mutex, clock, until); });
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lookback::preload
