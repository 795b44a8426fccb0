#include "sources/perf/perf_attributes.hpp"

#include <linux/hw_breakpoint.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <ctime>

#include <fmt/format.h>

#include "sources/perf/perf_messages.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

perf_event_attr common_attributes() {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_type = kCommonSampleType;
  attributes.read_format = kReadLost;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  attributes.exclude_hv = 1;
  attributes.sample_id_all = 1;
  attributes.watermark = 1;
  // The clock of the program's own records.
  attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  return attributes;
}

std::uint64_t default_period(SampleEvent event) {
  if (event == SampleEvent::cpu_clock) return 1'000'000;
  if (!needs_counters(event)) return 1;
  // Primes, so that samples don't fall into step with a loop.
  return event >= SampleEvent::cache_misses ? 10'007 : 2'000'003;
}

void watch_writes(perf_event_attr& attributes, const SamplingOptions& options) {
  if (!std::has_single_bit(options.length) || options.length > 8 || options.address == 0 ||
      options.address % options.length != 0) {
    throw UsageError(fmt::format(
        "cannot watch {} bytes at {:#x}: a CPU watches 1, 2, 4 or 8 bytes, aligned to their size",
        options.length, options.address));
  }
  attributes.type = PERF_TYPE_BREAKPOINT;
  attributes.config = 0;
  attributes.bp_type = HW_BREAKPOINT_W;
  attributes.bp_addr = options.address;
  attributes.bp_len = options.length;
}

void count_in_hardware(perf_event_attr& attributes, std::uint64_t counter) {
  attributes.type = PERF_TYPE_HARDWARE;
  attributes.config = counter;
  attributes.precise_ip = 2;
}

}  // namespace

perf_event_attr sampling_attributes(const SamplingOptions& options) {
  perf_event_attr attributes = common_attributes();
  // No PERF_SAMPLE_PERIOD: with it, a software event ignores a fixed period and samples each time.
  attributes.sample_period = options.period != 0 ? options.period : default_period(options.event);
  if (attributes.sample_period > INT64_MAX) throw UsageError("the sampling period is too long");
  switch (options.event) {
    case SampleEvent::cpu_clock:
      if (attributes.sample_period < kShortestClockPeriod) {
        throw UsageError(fmt::format("the CPU clock can't be sampled every {} ns: the least is {}",
                                     options.period, kShortestClockPeriod));
      }
      attributes.config = PERF_COUNT_SW_CPU_CLOCK;
      break;
    case SampleEvent::page_faults:
      attributes.config = PERF_COUNT_SW_PAGE_FAULTS;
      break;
    case SampleEvent::writes:
      watch_writes(attributes, options);
      break;
    case SampleEvent::cycles:
      count_in_hardware(attributes, PERF_COUNT_HW_CPU_CYCLES);
      break;
    case SampleEvent::instructions:
      count_in_hardware(attributes, PERF_COUNT_HW_INSTRUCTIONS);
      break;
    case SampleEvent::cache_misses:
      count_in_hardware(attributes, PERF_COUNT_HW_CACHE_MISSES);
      break;
    case SampleEvent::branch_misses:
      count_in_hardware(attributes, PERF_COUNT_HW_BRANCH_MISSES);
      break;
  }
  return attributes;
}

void set_frequency(perf_event_attr& attributes, std::uint64_t hertz) {
  attributes.freq = 1;
  attributes.sample_freq = hertz;
  attributes.sample_type |= PERF_SAMPLE_PERIOD;
}

void ask_for_stacks(perf_event_attr& attributes, std::uint32_t size) {
  attributes.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attributes.sample_regs_user = kRegisterMask;
  attributes.sample_stack_user = size & ~7U;
  // The kernel's walk by frame pointer reaches beyond the copy.
  constexpr std::int64_t kUsualDepth = 127;
  attributes.sample_type |= PERF_SAMPLE_CALLCHAIN;
  attributes.exclude_callchain_kernel = 1;
  attributes.sample_max_stack = static_cast<std::uint16_t>(
      std::min(kernel_setting("perf_event_max_stack").value_or(0), kUsualDepth));
  if (attributes.type == PERF_TYPE_HARDWARE) {
    // The kernel shortens the copy so that a message fits 64 KiB, but adds these registers later.
    attributes.sample_stack_user = std::min(attributes.sample_stack_user, 62U << 10);
    attributes.sample_type |= PERF_SAMPLE_REGS_INTR;
    attributes.sample_regs_intr = kRegisterMask;
  }
}

perf_event_attr process_attributes() {
  perf_event_attr attributes = common_attributes();
  attributes.mmap = 1;
  attributes.mmap2 = 1;
  attributes.build_id = 1;
  attributes.comm = 1;
  attributes.comm_exec = 1;
  attributes.task = 1;
  return attributes;
}

perf_event_attr switch_attributes() {
  perf_event_attr attributes = common_attributes();
  attributes.context_switch = 1;
  return attributes;
}

perf_event_attr tracepoint_attributes() {
  perf_event_attr attributes = common_attributes();
  attributes.type = PERF_TYPE_TRACEPOINT;
  // Without the period, a tracepoint that counts nanoseconds would give a sample for each of them.
  attributes.sample_type |= PERF_SAMPLE_RAW | PERF_SAMPLE_PERIOD;
  attributes.sample_period = 1;
  attributes.exclude_kernel = 0;
  return attributes;
}

bool ask_for_less(perf_event_attr& attributes, int error) {
  if ((error == EACCES || error == EPERM) && attributes.exclude_kernel == 0 &&
      attributes.type != PERF_TYPE_TRACEPOINT && attributes.config != PERF_COUNT_SW_BPF_OUTPUT) {
    attributes.exclude_kernel = 1;
  } else if ((error == EOPNOTSUPP || error == EINVAL || error == ENOENT) &&
             attributes.precise_ip != 0) {
    attributes.precise_ip = attributes.precise_ip == 2 ? 1 : 0;
  } else if (error == EINVAL && (attributes.sample_type & PERF_SAMPLE_READ) != 0) {
    attributes.sample_type &= ~std::uint64_t{PERF_SAMPLE_READ};  // Linux 6.12, if it is inherited
  } else if (error == EINVAL && attributes.read_format != 0) {
    attributes.read_format = 0;
  } else if (error == EINVAL && attributes.remove_on_exec != 0) {
    attributes.remove_on_exec = 0;  // Linux 5.13
  } else if (error == EINVAL && attributes.build_id != 0) {
    attributes.build_id = 0;  // Linux 5.12
  } else {
    return false;
  }
  return true;
}

}  // namespace lookback::sources
