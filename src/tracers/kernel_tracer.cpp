#include "tracers/kernel_tracer.hpp"

#include <algorithm>
#include <bit>
#include <iterator>
#include <limits>

#include "tracers/perf_attributes.hpp"
#include "tracers/system.hpp"

namespace lookback::tracers {
namespace {

constexpr std::size_t kKilobyte = 1024;
constexpr std::size_t kMegabyte = 1024 * kKilobyte;
constexpr std::size_t kSmallestRing = 64 * kKilobyte;
constexpr std::size_t kQueueWake = 16 * kMegabyte;
// Beyond this the rings are left to fill, and the kernel counts what it drops.
constexpr std::size_t kQueueLimit = 256 * kMegabyte;
// A message reaches its ring a little after its time is taken. Those this recent wait for the next
// round, so that a sample on one CPU never overtakes the mapping that it needs from another.
constexpr std::int64_t kSettleNanoseconds = 10'000'000;

std::size_t preferred_ring_size() {
  const std::size_t share = 64 * kMegabyte / static_cast<std::size_t>(cpu_count());
  return std::clamp(std::bit_floor(share), kMegabyte, 4 * kMegabyte);
}

// A sample takes its whole size in the ring, however little of the stack is in use.
std::uint32_t stack_size_for(const KernelOptions& options, std::size_t ring_size) {
  constexpr std::size_t kLeast = 8 * kKilobyte;
  if (options.stack_size != 0) return options.stack_size;
  const bool comes_in_bursts = options.sampling->event == SampleEvent::page_faults ||
                               options.sampling->event == SampleEvent::writes;
  return static_cast<std::uint32_t>(
      comes_in_bursts ? kLeast : std::clamp(ring_size / 32, kLeast, 32 * kKilobyte));
}

perf_event_attr attributes_for_samples(const KernelOptions& options, std::size_t ring_size) {
  perf_event_attr attributes = sampling_attributes(*options.sampling);
  if (options.frequency != 0) set_frequency(attributes, options.frequency);
  ask_for_stacks(attributes, stack_size_for(options, ring_size));
  if (options.sampling->event == SampleEvent::cpu_clock) attributes.exclude_kernel = 0;
  // In another program the address is another variable's.
  if (options.sampling->event == SampleEvent::writes && !options.from_its_exec &&
      !options.all_cpus) {
    attributes.remove_on_exec = 1;
  }
  return attributes;
}

std::size_t size_of(const PerfMessage& message) {
  const auto* const sample = std::get_if<PerfSample>(&message.what);
  return sizeof message + (sample != nullptr ? sample->stack.size() : 0);
}

}  // namespace

KernelTracer::KernelTracer(const KernelOptions& options, symbols::Modules& modules,
                           Duration epoch_offset, std::function<void()> wake)
    : records_(options.sampling ? std::optional(options.sampling->event) : std::nullopt,
               options.sched, modules, epoch_offset),
      wake_(std::move(wake)) {
  for (std::size_t size = preferred_ring_size(); events_.empty(); size /= 2) {
    try {
      open(options, size);
    } catch (const RingsTooLarge&) {
      events_.clear();
      if (size / 2 < std::max<std::size_t>(kSmallestRing, 4 * options.stack_size)) throw;
    }
  }
  if (options.all_cpus || !options.from_its_exec) {
    for (PerfEvents& events : events_) events.enable();
  }
  pump_.emplace([this] { copy_rings(); });
  for (const PerfEvents& events : events_) pump_->watch(events.descriptors());
  if (!options.from_its_exec) records_.learn_of(options.pid);
}

// Mappings have rings of their own, so that no flood of samples or switches can cost one.
void KernelTracer::open(const KernelOptions& options, std::size_t sample_ring_size) {
  const PerfScope scope{options.all_cpus ? std::vector{PerfScope::kAny} : threads_of(options.pid),
                        PerfScope::every_cpu()};
  const auto add = [&](perf_event_attr attributes, std::size_t ring_size) {
    if (!options.all_cpus) {
      attributes.inherit = 1;
      attributes.enable_on_exec = options.from_its_exec;
    }
    events_.emplace_back(attributes, scope, std::max(ring_size, kSmallestRing));
  };
  add(process_attributes(), sample_ring_size / 32);
  if (options.sched) add(switch_attributes(), sample_ring_size / 4);
  if (options.sampling) add(attributes_for_samples(options, sample_ring_size), sample_ring_size);
}

bool KernelTracer::samples_kernel() const {
  return events_.back().attributes().exclude_kernel == 0;
}

void KernelTracer::copy_rings() {
  bool is_due = false;
  {
    const std::scoped_lock lock(mutex_);
    if (queued_bytes_ < kQueueLimit) {
      const std::size_t first = queue_.size();
      copied_until_ = monotonic_now();
      for (PerfEvents& events : events_) events.read(queue_);
      for (const PerfMessage& message : std::span(queue_).subspan(first)) {
        queued_bytes_ += size_of(message);
      }
    }
    is_due = queued_bytes_ >= kQueueWake;
  }
  if (is_due) wake_();
}

void KernelTracer::drain(Sink& sink) {
  std::unique_lock lock(mutex_);
  const std::int64_t settled = copied_until_ - kSettleNanoseconds;
  lock.unlock();
  write_until(settled, sink);
}

void KernelTracer::finish(Sink& sink) {
  pump_.reset();
  for (PerfEvents& events : events_) {
    events.disable();
    events.read(queue_);
    events.read_last_loss(queue_);
  }
  write_until(std::numeric_limits<std::int64_t>::max(), sink);
}

void KernelTracer::write_until(std::int64_t time, Sink& sink) {
  std::vector<PerfMessage> fresh;
  {
    const std::scoped_lock lock(mutex_);
    fresh.swap(queue_);
    queued_bytes_ = 0;
  }
  std::move(fresh.begin(), fresh.end(), std::back_inserter(held_back_));
  std::stable_sort(held_back_.begin(), held_back_.end(),
                   [](const PerfMessage& a, const PerfMessage& b) { return a.time < b.time; });
  auto message = held_back_.begin();
  for (; message != held_back_.end() && message->time <= time; ++message) {
    records_.write(*message, sink);
  }
  held_back_.erase(held_back_.begin(), message);
}

}  // namespace lookback::tracers
