// One kind of perf event on a set of threads or CPUs, and the rings that it writes.
#pragma once

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <lookback/record.hpp>
#include <lookback/tracer.hpp>

#include "base/descriptor.hpp"
#include "sources/perf/perf_messages.hpp"

namespace lookback::sources {

// perf_event_open failed. The text says why, and what to do.
class PerfRefused : public Error {
 public:
  PerfRefused(const perf_event_attr& attributes, int code);
  // The machine has no such hardware counter, and would allow another event.
  [[nodiscard]] bool lacks_counter() const { return lacks_counter_; }

 private:
  bool lacks_counter_;
};

// Smaller rings may still fit.
class RingsTooLarge : public Error {
 public:
  RingsTooLarge()
      : Error(
            "the kernel's rings don't fit the limit on locked memory: raise 'ulimit -l' or "
            "kernel.perf_event_mlock_kb") {}
};

// Either may be kAny. An event that threads inherit needs a ring for each CPU.
struct PerfScope {
  static constexpr int kAny = -1;
  // Those that are online now.
  static std::vector<int> every_cpu();
  // For a process, it also sets `attributes` to be inherited.
  static PerfScope aim_at(TracerTarget target, perf_event_attr& attributes);

  struct Tracepoint {
    std::uint16_t id;
    std::string filter{};  // in the kernel's syntax
  };

  std::vector<int> tids;
  std::vector<int> cpus;
  // Each gets events of its own. They are enabled in this order, and share the rings.
  std::vector<Tracepoint> tracepoints{};
};

class PerfEvents {
 public:
  // `ring_size` is a power of two. Where `attributes` have no watermark, it is a quarter of that.
  // Threads that have ended and CPUs that are offline are passed over, unless all are.
  PerfEvents(perf_event_attr attributes, const PerfScope& scope, std::size_t ring_size);
  PerfEvents(PerfEvents&&) noexcept;
  PerfEvents& operator=(PerfEvents&&) noexcept;
  ~PerfEvents();

  // Opens events on more threads, which write the same rings. Returns their descriptors.
  std::span<const base::Descriptor> add(const PerfScope& scope);

  // As the kernel took them.
  [[nodiscard]] const perf_event_attr& attributes() const { return attributes_; }
  // Each becomes readable when its ring passes the watermark.
  [[nodiscard]] const std::vector<base::Descriptor>& descriptors() const { return events_; }

  // By CPU, the descriptor of the event that has its ring.
  [[nodiscard]] const std::map<int, int>& ring_owners() const { return ring_owners_; }

  void enable();
  void disable();

  // Empties the rings, each in its own order.
  void read(std::vector<PerfMessage>& messages);
  // The kernel tells of a loss with its next message. After disable() and read() there is none.
  void read_last_loss(std::vector<PerfMessage>& messages);

 private:
  class Ring;
  base::Descriptor open(int tid, int cpu);
  // Returns the error number if the thread or the CPU has gone, and otherwise 0.
  int add_event(int tid, int cpu, const std::string& filter);

  perf_event_attr attributes_;
  std::vector<base::Descriptor> events_;
  std::size_t ring_size_;
  std::vector<std::unique_ptr<Ring>> rings_;
  std::map<int, int> ring_owners_;  // by CPU
  std::uint64_t losses_told_ = 0;
  std::uint64_t losses_told_early_ = 0;
  std::int64_t latest_time_ = 0;
  std::uint32_t latest_pid_ = 0;
};

}  // namespace lookback::sources
