// Handles to tracers, which fill a buffer with what a thread, a process or a CPU does. Part of the
// reader library (C++20). See docs/profiling.md and docs/branches.md.
//
//   lookback::Tracer tracer = lookback::request_sampling(lookback::TracerTarget::thread(gettid()));
//   work();
//   for (const lookback::TracerRecord& sample : tracer.drain()) use(sample.ip);
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include <lookback/branch.hpp>
#include <lookback/record.hpp>

namespace lookback {

struct TracerTarget {
  enum class Scope : std::uint8_t { thread, process, cpu };

  static TracerTarget thread(int tid) { return {Scope::thread, tid}; }
  // All of its threads, later ones too, and not its children.
  static TracerTarget process(int pid) { return {Scope::process, pid}; }
  // Whatever runs there. Needs CAP_PERFMON.
  static TracerTarget cpu(int number) { return {Scope::cpu, number}; }

  Scope scope = Scope::thread;
  int id = 0;
};

// Of Kind::branch: it went from `ip` to `address`, and `value` is a BranchKind.
// Of Kind::sched: `value` is 0 if the thread now runs, 1 if it is pre-empted and 2 if it is
// blocked.
struct TracerRecord {
  std::int64_t time_ns = 0;   // of CLOCK_MONOTONIC
  std::uint64_t ip = 0;       // the instruction
  std::uint64_t address = 0;  // what it touched, where the event tells
  std::uint64_t value = 0;    // of a sample: the period that it stands for
  std::uint32_t pid = 0;
  std::uint32_t tid = 0;
  std::uint32_t cpu = 0;
  Kind kind = Kind::sample;

  bool operator==(const TracerRecord&) const = default;
};

class Tracer;

struct TracerBuffer {
  // The caller's own, aligned for and a multiple of TracerRecord. It must outlive the tracer.
  std::span<std::byte> memory{};
  // Without `memory`, room for this many is allocated and locked, within RLIMIT_MEMLOCK.
  std::size_t records = 1024;

  // With neither of these, the buffer is cyclic. With both, a full buffer counts what it drops,
  // and the function is called each time that the index reaches the threshold. It runs on the
  // tracer's own thread or inside a call of the handle, may use the handle that it is given for
  // anything but release(), and must not throw.
  std::size_t threshold = 0;
  std::function<void(Tracer&)> on_threshold{};
};

enum class SampleEvent : std::uint8_t {
  cpu_clock,  // the period is in nanoseconds of CPU time
  page_faults,
  writes,  // to SamplingOptions::address
  // These need hardware counters.
  cycles,
  instructions,
  cache_misses,
  branch_misses,
};

struct SamplingOptions {
  SampleEvent event = SampleEvent::cpu_clock;
  std::uint64_t period = 0;  // 0: a millisecond, every fault or write, or as suits the counter
  std::uint64_t address = 0;
  std::uint32_t length = 8;  // 1, 2, 4 or 8 bytes, to which `address` is aligned
};

// Owns a running tracer. Any thread may use it, but not while another releases or moves it. Every
// call first takes in what has been traced so far, and throws UsageError after release().
class Tracer {
 public:
  class State;

  Tracer() = default;
  Tracer(State* state, bool owns) noexcept : state_(state), owns_(owns) {}
  Tracer(Tracer&& other) noexcept;
  Tracer& operator=(Tracer&& other) noexcept;
  Tracer(const Tracer&) = delete;
  Tracer& operator=(const Tracer&) = delete;
  ~Tracer();

  explicit operator bool() const noexcept { return state_ != nullptr; }

  // The slot that the next record goes to.
  [[nodiscard]] std::size_t index() const;
  // The number of slots.
  [[nodiscard]] std::size_t end() const;
  // The record in a slot below end(), whether or not it was drained.
  [[nodiscard]] TracerRecord at(std::size_t slot) const;
  // Records that a full buffer, or the kernel, had to drop.
  [[nodiscard]] std::uint64_t overflowed() const;

  // The records since the last reset, oldest first. Then resets.
  std::vector<TracerRecord> drain();
  // Adds a record of the caller's own, as if it had been traced.
  void write(const TracerRecord& record);
  // Sets the index to 0.
  void reset();
  // Also zeroes the slots and overflowed().
  void clear();

  void pause();
  void resume();
  [[nodiscard]] std::uint64_t period() const;
  void set_period(std::uint64_t period);

  // Stops it and frees its target. The caller's own memory then holds the last records.
  void release();

 private:
  [[nodiscard]] State& state() const;

  State* state_ = nullptr;
  bool owns_ = false;
};

// Starts sampling user-space code. Throws UsageError for a wrong buffer or option. Throws Error if
// the kernel refuses, or if this process already has a sampling tracer on the same target, or has
// one on a CPU and asks for a thread or a process, or the other way round.
Tracer request_sampling(TracerTarget target, const SamplingOptions& options = {},
                        TracerBuffer buffer = {});

enum class BranchSource : std::uint8_t {
  automatic,  // the first of the next three that the target and the machine allow
  compiled,   // the blocks of a program built with -fsanitize-coverage=trace-pc
  hardware,   // Intel's branch trace store
  stepping,   // ptrace, from a helper process; x86-64 only
  sampled,    // only the last few branches before each sample of cycles, from the CPU's records
};

struct BranchOptions {
  BranchSource source = BranchSource::automatic;
  std::string within{};      // step only inside this function and what it calls
  std::uint64_t period = 0;  // of BranchSource::sampled, in cycles; 0 as suits the counter
};

// The source that request_branches() would use.
BranchSource branch_source_for(TracerTarget target, const BranchOptions& options = {});

// Starts tracing the branches of user-space code, with records of Kind::sched among them. Throws as
// request_sampling() does. A process can't step itself.
Tracer request_branches(TracerTarget target, const BranchOptions& options = {},
                        TracerBuffer buffer = {});

}  // namespace lookback
