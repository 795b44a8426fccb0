// What is asked of perf_event_open(2).
#pragma once

#include <linux/perf_event.h>

#include <array>
#include <cstdint>
#include <string_view>

#include <lookback/tracer.hpp>

namespace lookback::sources {

// By SampleEvent.
inline constexpr std::array<std::string_view, 7> kSampleEventNames{
    "cpu-clock",    "page-faults",  "writes",       "cycles",
    "instructions", "cache-misses", "branch-misses"};

inline std::string_view name_of(SampleEvent event) {
  return kSampleEventNames.at(static_cast<std::size_t>(event));
}

constexpr bool needs_counters(SampleEvent event) { return event >= SampleEvent::cycles; }

// The kernel's timer takes no shorter period, in nanoseconds.
inline constexpr std::uint64_t kShortestClockPeriod = 10'000;

// Of user-space code, without stacks. Throws UsageError for an option that is out of range.
perf_event_attr sampling_attributes(const SamplingOptions& options);
// Has the kernel choose the period that gives this many samples a second.
void set_frequency(perf_event_attr& attributes, std::uint64_t hertz);
// Adds the registers, this many bytes of the stack, and the return addresses by frame pointer.
void ask_for_stacks(perf_event_attr& attributes, std::uint32_t size);

// No samples, but each mapping of code, thread name, fork, exec and exit.
perf_event_attr process_attributes();
// No samples, but each context switch.
perf_event_attr switch_attributes();

// Each hit of a tracepoint, with its fields. PerfScope::tracepoints says of which.
perf_event_attr tracepoint_attributes();

// Gives up one thing that a kernel or a CPU which answered `error` may lack. False if none is left.
bool ask_for_less(perf_event_attr& attributes, int error);

// Linux 6.0: read() also gives the number of records that found the ring full.
inline constexpr std::uint64_t kReadLost = 1U << 4;

}  // namespace lookback::sources
