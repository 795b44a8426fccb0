// Samples with stacks, and scheduling, as records of a trace.
//
//   kernel's rings --(own thread: copy)--> queue --(drain(): order, unwind, name)--> Sink
//
// Reading a large program's DWARF takes far longer than a ring lasts, hence the queue.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <lookback/record.hpp>
#include <lookback/tracer.hpp>

#include "tracers/kernel_records.hpp"
#include "tracers/perf_events.hpp"
#include "tracers/pump.hpp"

namespace lookback::tracers {

struct KernelOptions {
  std::optional<SamplingOptions> sampling{};
  std::uint64_t frequency = 0;   // in place of the period of `sampling`
  std::uint32_t stack_size = 0;  // bytes copied with each sample; 0 as the rings allow
  bool sched = false;

  int pid = 0;                 // followed into its threads and children
  bool from_its_exec = false;  // it is held before an exec, and that is where to start
  bool all_cpus = false;       // every process of the machine instead
};

class KernelTracer {
 public:
  // Throws PerfRefused or RingsTooLarge. `wake` is called from another thread when drain() is due.
  KernelTracer(const KernelOptions& options, symbols::Modules& modules, Duration epoch_offset,
               std::function<void()> wake);

  void drain(Sink& sink);
  // Stops tracing and writes all that is left.
  void finish(Sink& sink);

  [[nodiscard]] const KernelCounts& counts() const { return records_.counts(); }
  // Whether time in the kernel is sampled, which needs privilege.
  [[nodiscard]] bool samples_kernel() const;

 private:
  void open(const KernelOptions& options, std::size_t sample_ring_size);
  void copy_rings();
  void write_until(std::int64_t time, Sink& sink);

  std::vector<PerfEvents> events_;
  KernelRecords records_;
  std::function<void()> wake_;
  std::vector<PerfMessage> held_back_;  // in time order

  std::mutex mutex_;  // guards these three
  std::vector<PerfMessage> queue_;
  std::size_t queued_bytes_ = 0;
  std::int64_t copied_until_ = 0;

  std::optional<Pump> pump_;  // last, so that its thread ends first
};

}  // namespace lookback::tracers
