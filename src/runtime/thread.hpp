// What the library keeps for each thread.
#pragma once

#include <atomic>
#include <cstdint>

#include "ring/shared_lane.hpp"
#include "runtime/process.hpp"
#include "runtime/thread_storage.hpp"

namespace lookback::runtime {

struct OpenCall;
struct ScopedContexts;
struct Trail;

// A thread's way back into the shared lane that it wrote last, past all that write() decides. Only
// a writer that interrupted no other uses or changes it.
struct ShortCut {
  // This often, a thread takes the long way, to follow its CPU and to look for a lane of its own.
  static constexpr std::uint64_t kPeriod = 1024;

  const Process* process;
  std::uint32_t cursor;  // as in a switch; 0 if there is no short cut
  ring::SharedLease lease;
  ring::Instant segment;
};

// As much of a thread's own stack as is known. See stacks.hpp.
struct ThreadStack {
  std::uintptr_t top;
  std::uintptr_t bottom;
  bool has_end;  // `bottom` is where it ends
};

// Small, because a plugin has a fixed offset only if it fits in what the loader has to spare.
struct Thread {
  static constexpr std::size_t kCallsSize = 6 * ring::kMiB;

  Process* process;  // whose thread it is: after a fork, what follows up to `seq` is the parent's
  Seat* seat;
  const std::byte* named_in;  // the sub-buffer, and its generation, where it last gave its name
  std::uint32_t named_generation;
  std::uint32_t tid;
  ring::ThreadName name;
  ring::ThreadName name_from_profile;  // which is out of date if no wrapper saw a later renaming
  std::uint8_t name_checks;
  std::uint8_t seat_delay;                // records until it looks for a seat again
  std::uint64_t seq[ring::kMaxChannels];  // while it has no own lane there

  ScopedContexts* scoped;
  ScopedContexts* task;  // that it works on, if that is still of `task_generation`
  ThreadStack stack;
  void* signal_stack;
  OpenCall* calls;  // of -finstrument-functions; mapped at the first
  OpenCall* top_call;
  Trail* trail;  // mapped once the process is profiled
  std::uint32_t task_generation;
  std::uint16_t reservations;
  std::uint8_t depth;  // of calls into the library
  bool has_scoped;     // its events have scoped contexts, or a count of those left out
  bool is_changing_contexts;
  bool is_measuring_stack;
  bool is_in_lane;
  bool is_on_trail;  // it is changing its trail
  bool is_in_callback;
  bool is_setting_up;
  bool is_watched;  // a destructor will run when it ends
  bool has_ended;   // that destructor has run

  ShortCut short_cut;
};

extern "C" LOOKBACK_DETAIL_FIXED_OFFSET __thread Thread lookback_thread;

// The library's part of a thread's state, and the part that call sites know.
#ifdef LOOKBACK_DETAIL_ASKS_FOR_OFFSET
inline constinit ThreadVariable thread_variable{};
inline constinit ThreadVariable sites_thread_variable{};

[[gnu::always_inline]] inline Thread& this_thread() noexcept {
  return *static_cast<Thread*>(thread_variable.find<lookback_describe_thread>());
}
[[gnu::always_inline]] inline struct lookback_v1_thread& sites_thread() noexcept {
  return *static_cast<struct lookback_v1_thread*>(
      sites_thread_variable.find<lookback_describe_v1_thread>());
}
#else
[[gnu::always_inline]] inline Thread& this_thread() noexcept { return lookback_thread; }
[[gnu::always_inline]] inline struct lookback_v1_thread& sites_thread() noexcept {
  return lookback_v1_thread;
}
#endif

// Sets a flag that this thread's signal handlers look at, until the end of the scope.
class Raised {
 public:
  explicit Raised(bool& flag) noexcept : flag_(flag), before_(flag) {
    flag_ = true;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  Raised(const Raised&) = delete;
  Raised& operator=(const Raised&) = delete;
  ~Raised() {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    flag_ = before_;
  }

  [[nodiscard]] bool was_raised() const noexcept { return before_; }

 private:
  bool& flag_;
  bool before_;
};

void make_thread_key() noexcept;

// Arranges for the thread's seat and memory to be given back. False if that would need malloc.
bool watch_thread() noexcept;

void release_calls() noexcept;

void join_process(Process& process) noexcept;

inline Thread& thread_of(Process& process) noexcept {
  Thread& thread = this_thread();
  if (thread.process != &process) [[unlikely]]
    join_process(process);
  return thread;
}

// Makes this thread the owner of a lane in `channel`, if one is to be had. Not for nested writers.
bool take_own_lane(Process& process, unsigned channel) noexcept;

// Each lane learns of it at the thread's next record there.
void take_name(const ring::ThreadName& name) noexcept;
// A thread is often named just after it starts. Asking is a system call, so it is done only twice.
void check_name_again(const ring::OwnLane& lane) noexcept;

// Opens the inline path, unless this thread has no seat.
void update_cursors() noexcept;

// Sends this thread's next record in each channel to the library.
void end_windows() noexcept;
void end_windows(Seat& seat, std::uint32_t channels) noexcept;

}  // namespace lookback::runtime
