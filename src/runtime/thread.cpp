#include "runtime/thread.hpp"

#include <pthread.h>
#include <sys/prctl.h>

#include "runtime/identity.hpp"
#include "runtime/panic.hpp"
#include "runtime/scoped_contexts.hpp"
#include "runtime/system.hpp"
#include "runtime/trail.hpp"

namespace lookback::runtime {
namespace {

// Never written.
lookback_v1_cursor closed_cursors[ring::kMaxChannels + 1];

// glibc stores the first 32 keys' values in the thread itself, and allocates for the rest.
constexpr pthread_key_t kKeysWithoutMalloc = 32;
constexpr pthread_key_t kNoKey = ~pthread_key_t{0};
std::atomic<pthread_key_t> thread_key{kNoKey};
std::atomic<bool> has_unwatched_seats;
std::atomic<std::uint32_t> next_probe;

ring::ThreadName read_name() noexcept {
  ring::ThreadName name{};
  prctl(PR_GET_NAME, name.text);
  return name;
}

void leave_seat(Process& process, Seat& seat) noexcept {
  const std::span lanes(seat.lanes, process.channel_count);
  const bool loud = std::any_of(lanes.begin(), lanes.end(), [](const ring::OwnLane& lane) {
    return lane.has_owner() && lane.is_loud();
  });
  for (std::size_t channel = 0; channel < lanes.size(); ++channel) {
    lookback_detail_set_state(&seat.cursors[channel + 1], LOOKBACK_DETAIL_CLOSED);
    lanes[channel].abandon(!loud);
  }
  process.seat_states[seat.number].store(loud ? SeatState::vacated : SeatState::parked);
}

// Destructors that run after this one record through shared lanes.
void on_thread_end(void* /*unused*/) noexcept {
  [[maybe_unused]] const ring::Uninstrumented unwatched;
  const ring::KeepErrno keep;
  Thread& thread = this_thread();
  const Raised in_lane(thread.is_in_lane);
  thread.has_ended = true;
  thread.is_watched = false;
  Seat* const seat = std::exchange(thread.seat, nullptr);
  update_cursors();
  // A thread that left from inside the library may have left its lane half changed.
  if (seat != nullptr && thread.process == existing_process() && !in_lane.was_raised()) {
    for (std::uint32_t channel = 0; channel < thread.process->channel_count; ++channel) {
      if (seat->lanes[channel].has_owner()) thread.seq[channel] = seat->lanes[channel].seq();
    }
    thread.process->seat_tids[seat->number].store(0);
    leave_seat(*thread.process, *seat);
  }
  if (Process* const process = existing_process();
      process != nullptr && process == thread.process) {
    for (ring::Ring& ring : std::span(process->rings, process->channel_count))
      ring::Rescue::of(ring).release_thread(thread.tid);
  }
  release_scoped_contexts();
  release_signal_stack();
  release_calls();
  release_trail();
}

// Where no destructor tells of a thread's end, the kernel does.
void reclaim_a_seat(Process& process, std::uint32_t quota) noexcept {
  const std::uint32_t number = next_probe.fetch_add(1) % quota;
  std::uint32_t tid = process.seat_tids[number].load();
  if (tid != 0 && syscall(SYS_tgkill, process.pid, tid, 0) != 0 && errno == ESRCH &&
      process.seat_tids[number].compare_exchange_strong(tid, 0)) {
    leave_seat(process, *process.seat(number));
  }
}

Seat* find_seat(Process& process, std::uint32_t quota) noexcept {
  if (!watch_thread()) has_unwatched_seats.store(true);
  if (has_unwatched_seats.load()) reclaim_a_seat(process, quota);
  for (const SeatState wanted : {SeatState::parked, SeatState::fresh, SeatState::vacated}) {
    for (std::uint32_t number = 0; number < quota; ++number) {
      SeatState state = process.seat_states[number].load(std::memory_order_relaxed);
      if (state != wanted) continue;
      Seat* const seat = process.seat(number);
      if (seat == nullptr) break;
      if (process.seat_states[number].compare_exchange_strong(state, SeatState::taken)) {
        seat->number = number;
        process.seat_tids[number].store(this_thread().tid);
        return seat;
      }
    }
  }
  return nullptr;
}

}  // namespace

[[gnu::used]] LOOKBACK_DETAIL_FIXED_OFFSET constinit __thread Thread lookback_thread{};

void make_thread_key() noexcept {
  pthread_key_t key = kNoKey;
  pthread_key_t none = kNoKey;
  if (thread_key.load() == kNoKey && pthread_key_create(&key, on_thread_end) == 0 &&
      !thread_key.compare_exchange_strong(none, key)) {
    pthread_key_delete(key);
  }
}

bool watch_thread() noexcept {
  Thread& thread = this_thread();
  if (thread.is_watched || thread.has_ended) return thread.is_watched;
  make_thread_key();  // a site may be reached before the library's constructor
  const pthread_key_t key = thread_key.load();
  thread.is_watched = key < kKeysWithoutMalloc && pthread_setspecific(key, &thread) == 0;
  return thread.is_watched;
}

void release_calls() noexcept {
  if (this_thread().calls == nullptr) return;
  const SignalsBlocked blocked;
  this_thread().top_call = nullptr;
  syscall(SYS_munmap, std::exchange(this_thread().calls, nullptr), Thread::kCallsSize);
}

// A signal handler may do all this in the middle of it. It takes no seat, so both come to the same.
[[gnu::noinline, gnu::cold]] void join_process(Process& process) noexcept {
  const ring::KeepErrno keep;
  Thread& thread = this_thread();
  const Raised in_lane(thread.is_in_lane);
  if (thread.process == &process) return;
  thread.seat = nullptr;
  update_cursors();
  thread.named_in = nullptr;
  if (thread.trail != nullptr) thread.trail->parts = thread.trail->usual.planned = 0;
  thread.tid = own_tid(process.pid);
  thread.name = read_name();
  thread.name_checks = thread.seat_delay = 0;
  std::fill(std::begin(thread.seq), std::end(thread.seq), 0);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.process = &process;
  if (process.configuration->panic != 0 && !in_lane.was_raised()) provide_signal_stack();
}

bool take_own_lane(Process& process, unsigned channel) noexcept {
  Thread& thread = this_thread();
  ring::Ring& ring = process.rings[channel];
  const std::uint32_t quota = ring.own_lane_quota();
  if (quota == 0 || thread.has_ended) return false;
  if (thread.seat == nullptr) {
    if (thread.seat_delay++ != 0) return false;
    const ring::KeepErrno keep;
    thread.seat = find_seat(process, quota);
    if (thread.seat == nullptr) return false;
    update_cursors();
  }
  const std::uint32_t number = thread.seat->number;
  return number < quota &&
         thread.seat->lanes[channel].adopt(ring, number, thread.seat->cursors[channel + 1],
                                           thread.tid, thread.name, thread.seq[channel]);
}

void take_name(const ring::ThreadName& name) noexcept {
  Thread& thread = this_thread();
  if (name == thread.name) return;
  thread.name = name;
  thread.named_in = nullptr;
  end_windows();
}

void check_name_again(const ring::OwnLane& lane) noexcept {
  Thread& thread = this_thread();
  if (thread.name_checks != 0 && !lane.is_loud()) return;
  ++thread.name_checks;
  const ring::KeepErrno keep;
  take_name(read_name());
}

void update_cursors() noexcept {
  const Thread& thread = this_thread();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  lookback_v1_cursor* const cursors =
      thread.seat != nullptr ? thread.seat->cursors : closed_cursors;
  __atomic_store_n(&sites_thread().cursors, cursors, __ATOMIC_RELAXED);
}

void end_windows() noexcept {
  const Thread& thread = this_thread();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (thread.seat != nullptr) end_windows(*thread.seat, thread.process->channel_count);
}

void end_windows(Seat& seat, std::uint32_t channels) noexcept {
  for (std::uint32_t channel = 0; channel < channels; ++channel)
    __atomic_store_n(&seat.cursors[channel + 1].window, 0, __ATOMIC_RELAXED);
}

}  // namespace lookback::runtime

__thread struct lookback_v1_thread lookback_v1_thread LOOKBACK_DETAIL_FIXED_OFFSET = {
    lookback::runtime::closed_cursors, 1};

ptrdiff_t lookback_v2_thread_offset() noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const void* const thread = &sites_thread();
#if defined(LOOKBACK_DETAIL_ASKS_FOR_OFFSET)
  return sites_thread_variable.fixed_offset();
#elif defined(LOOKBACK_SHARED) && defined(__GLIBC__) && defined(LOOKBACK_DETAIL_HAS_THREAD_POINTER)
  return static_cast<const char*>(thread) - static_cast<const char*>(__builtin_thread_pointer());
#else
  return 0;
#endif
}

uint32_t lookback_v2_next_span() noexcept {
  return lookback_detail_next_span_of(&lookback::runtime::sites_thread());
}
