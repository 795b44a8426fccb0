// Waits from the kernel's tracepoints. One wait is put together from up to five messages:
//
//   sys_enter    sched_switch      sched_waking         switch in     sys_exit
//   the call     the stack         the waker                          the result
//       |            |<---- the wait ---->|<-- pre-empted -->|           |
//
// Its begin names the waker, so the whole wait is written once the call has returned.
#pragma once

#include <optional>
#include <unordered_map>

#include "sources/syscalls/call_tracker.hpp"
#include "sources/waits/blocked_thread.hpp"

namespace lookback::sources {

class KernelWaits final : public Tap, private CallObserver {
 public:
  // Throws Error.
  explicit KernelWaits(Recording& recording);

  void follow(const Target& target);
  void take(const PerfMessage& message, Sink& sink) override;
  void observe(const PerfMessage& message, Sink& sink) override;
  // The waits that go on at that time, of CLOCK_MONOTONIC.
  void show_unfinished(std::int64_t time, Sink& sink);

  [[nodiscard]] std::uint64_t count() const { return writer_.count(); }

 private:
  struct Waker {
    std::optional<ThreadMoment> thread{};
    std::string outside{};
  };
  struct Thread {
    std::optional<OutsideWait> wait{};  // with an end once it is woken
    bool is_switched_out = false;
    // A wake-up may come while the thread is still on its way to sleep.
    std::optional<Waker> early_waker{};
    std::optional<BlockedThread> found_blocked{};  // at the start
  };

  Thread& thread_at(const ThreadMoment& at);
  void begin_wait(const ThreadMoment& at, const PerfSample& sample, Sink& sink);
  void take_switch(const PerfMessage& message, const PerfSwitch& change, Sink& sink);
  void take_waking(const PerfMessage& message, ByteView raw, Sink& sink);
  Waker waker_in(const PerfMessage& message, ByteView raw, const ThreadMoment& woken);
  bool is_on_socket(const ThreadMoment& at, const CallInProgress& sending);
  static void end_wait(OutsideWait& wait, std::int64_t time, const Waker& waker);
  void write_wait(Thread& thread, std::int64_t time, int error, Sink& sink);
  void on_exit(const ThreadMoment& at, const CallInProgress& call,
               std::optional<std::int64_t> result, Sink& sink) override;
  void on_entry(const ThreadMoment& at, const CallInProgress& call, Sink& sink) override;

  KernelTracer& tracer_;
  CallTracker& calls_;
  TraceFormat switch_;
  TraceFormat waking_;
  const TraceField& previous_state_ = switch_.field("prev_state");
  const TraceField& woken_tid_ = waking_.field("pid");
  const TraceField& woken_cpu_ = waking_.field("target_cpu");
  WaitWriter writer_{tracer_.tasks()};
  std::unordered_map<std::uint32_t, Thread> threads_;
  std::unordered_map<std::uint32_t, std::string> outside_names_;  // by pid
};

}  // namespace lookback::sources
