// Turns the kernel's messages into records, following each process's threads and mappings.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>
#include <lookback/tracer.hpp>

#include "model/bytes.hpp"
#include "model/profiling.hpp"
#include "symbols/address_space.hpp"
#include "tracers/perf_messages.hpp"

namespace lookback::tracers {

struct KernelCounts {
  KernelCounts& operator+=(const KernelCounts& other) {
    processes += other.processes;
    samples += other.samples;
    truncated += other.truncated;
    switches += other.switches;
    throttled += other.throttled;
    return *this;
  }

  std::size_t processes = 0;
  std::uint64_t samples = 0;
  std::uint64_t truncated = 0;  // samples whose stack is cut short
  std::uint64_t switches = 0;
  std::uint64_t throttled = 0;  // times that the kernel paused sampling
};

class KernelRecords {
 public:
  KernelRecords(std::optional<SampleEvent> event, bool sched, symbols::Modules& modules,
                Duration epoch_offset);

  // Reads the names and mappings of a process that is already running, while it still is.
  void learn_of(int pid);
  // Takes the messages of all rings, in time order.
  void write(const PerfMessage& message, Sink& sink);

  [[nodiscard]] const KernelCounts& counts() const { return counts_; }

 private:
  struct Thread {
    Origin origin;
    std::uint64_t seq = 0;
    Time latest{};
    bool is_running = false;
  };
  struct Process {
    std::string name;
    std::unordered_map<std::uint32_t, Thread> threads;
    std::optional<symbols::AddressSpace> space;  // none until needed, and after a loss
  };

  void take(const PerfMessage& message, const PerfSample& sample, Sink& sink);
  void take(const PerfMessage& message, const PerfMapping& mapping, Sink& sink);
  void take(const PerfMessage& message, const PerfName& name, Sink& sink);
  void take(const PerfMessage& message, const PerfFork& fork, Sink& sink);
  void take(const PerfMessage& message, const PerfExit& exit, Sink& sink);
  void take(const PerfMessage& message, const PerfSwitch& change, Sink& sink);
  void take(const PerfMessage& message, const PerfLost& lost, Sink& sink);
  void take(const PerfMessage& message, const PerfThrottle& throttle, Sink& sink);

  Thread& thread_of(std::uint32_t pid, std::uint32_t tid);
  std::uint32_t& ended_slot(std::uint32_t tid) { return ended_[tid % ended_.size()]; }
  symbols::AddressSpace& space_of(std::uint32_t pid);
  const Stack* stack_of(std::uint32_t pid, const PerfSample& sample);
  void emit_state(const PerfMessage& message, model::SchedState state, Sink& sink);
  // Takes its fields out of fields_.
  void emit(const PerfMessage& message, const EventType& type, Sink& sink,
            const Stack* stack = nullptr);
  [[nodiscard]] Time time_of(std::int64_t monotonic) const;

  std::optional<SampleEvent> event_;
  const EventType* sample_type_;
  bool sched_;
  symbols::Modules& modules_;
  Duration epoch_offset_;
  std::unordered_map<std::uint32_t, Process> processes_;
  // The latest threads to end. A whole CPU's events still tell of their last switches.
  std::array<std::uint32_t, 1024> ended_{};
  std::vector<const Frame*> frames_;
  model::ByteBuffer fields_;
  KernelCounts counts_;
};

}  // namespace lookback::tracers
