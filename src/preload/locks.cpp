// `record --locks`: each wait for a mutex, a read-write lock or a condition variable is a span.
//
// Unlike the profile library, it records every wait, however short, and as it begins. A lock that
// is free costs only a note of who holds it, for a later waiter.
#include <pthread.h>
#include <unistd.h>

#include <ctime>

#include "preload/addon.hpp"
#include "ring/evidence.hpp"

namespace lookback::preload {
namespace {

using Wait = ring::WaitKind;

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
  std::atomic<std::uint64_t>
      holder;  // one word, so that its halves belong together: see note_taken()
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
void note_taken(const void* lock, const void* caller) {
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

template <typename Block>
int wait_for_lock(ring::Call call, const void* lock, const void* caller, std::uint32_t /*holder*/,
                  Block block) {
  Note& note = note_for(lock);
  if (note.waiters.fetch_add(1) == 0) note.awaited_since.store(now());
  note.awaited.store(lock);
  const std::uint64_t number = begin_wait(kind_of(call), lock, caller);
  const int result = block();
  note.waiters.fetch_sub(1);
  end_wait(number, result);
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

void note_release(const void* lock, const void* caller, bool /*may_be_awaited*/) {
  Note& note = note_for(lock);
  if (note.waiters.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    record_unlock(note, lock, caller);
  }
  // Or a waiter would blame this thread while the next holder has not yet left its note.
  note.holder.store(0, std::memory_order_relaxed);
}

struct ConditionWait {
  const void* mutex;
  const void* caller;
  std::uint64_t number;
  int result = ECANCELED;
};

void end_condition_wait(void* state) {
  const auto& wait = *static_cast<const ConditionWait*>(state);
  note_taken(wait.mutex, wait.caller);
  end_wait(wait.number, wait.result);
}

// Without exceptions, a thread that is cancelled in the wait runs clean-up handlers but no
// destructors.
template <typename Block>
int wait_on(const pthread_cond_t* condition, const void* mutex, const void* caller, Block block) {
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

}  // namespace

void look_up_all() { look_up_listed(); }

}  // namespace lookback::preload

#include "preload/lock_wrappers.hpp"
