// What the library keeps for each thread.
#pragma once

#include <atomic>
#include <cstdint>

#include "runtime/process.hpp"

namespace lookback::runtime {

struct OpenCall;
struct ScopedContexts;

// Small, because a plugin's initial-exec storage comes out of a fixed reserve.
struct Thread {
  static constexpr std::size_t kCallsSize = 6 * ring::kMiB;

  Process* process;  // whose thread it is: after a fork, what follows up to `seq` is the parent's
  Seat* seat;
  const std::byte* named_in;  // the sub-buffer, and its generation, where it last gave its name
  std::uint32_t named_generation;
  std::uint32_t tid;
  ring::ThreadName name;
  std::uint8_t name_checks;
  std::uint8_t seat_delay;                // records until it looks for a seat again
  std::uint64_t seq[ring::kMaxChannels];  // while it has no own lane there

  ScopedContexts* scoped;
  void* signal_stack;
  OpenCall* calls;  // of -finstrument-functions; mapped at the first
  OpenCall* top_call;
  std::uint32_t scoped_count;
  std::uint16_t reservations;
  std::uint8_t depth;  // of calls into the library
  bool is_in_lane;
  bool is_in_callback;
  bool is_setting_up;
  bool is_watched;  // a destructor will run when it ends
  bool has_ended;   // that destructor has run
};

[[gnu::tls_model("initial-exec")]] extern constinit thread_local Thread this_thread;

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
  if (this_thread.process != &process) [[unlikely]]
    join_process(process);
  return this_thread;
}

// Makes this thread the owner of a lane in `channel`, if one is to be had. Not for nested writers.
bool take_own_lane(Process& process, unsigned channel) noexcept;

// A thread is often named just after it starts. Asking is a system call, so it is done only twice.
void check_name_again(ring::OwnLane& lane) noexcept;

// Opens the inline path, unless this thread has no seat or has scoped contexts.
void update_cursors() noexcept;

}  // namespace lookback::runtime
