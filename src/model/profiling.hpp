// The records of the profiler, as the tracers write them and the analyses read them. Their fields
// are listed in docs/profiling.md.
#pragma once

#include <cstdint>
#include <string_view>

#include <lookback/record.hpp>
#include <lookback/value.hpp>

namespace lookback::model {

// What the kernel reports is a writer of its own, beside the thread that it is about.
inline constexpr std::string_view kKernelChannel = "lookback.kernel";

inline constexpr std::string_view kSampleName = "lookback.sample";
inline constexpr std::string_view kSchedName = "lookback.sched";
inline constexpr std::string_view kExitName = "lookback.exit";
inline constexpr std::string_view kThrottledName = "lookback.throttled";
inline constexpr std::string_view kLockName = "lookback.lock";
inline constexpr std::string_view kUnlockName = "lookback.unlock";
inline constexpr std::string_view kAllocName = "lookback.alloc";
inline constexpr std::string_view kFreeName = "lookback.free";

// The label of a sample's field "on" when its "period" is in nanoseconds.
inline constexpr std::string_view kCpuClock = "cpu-clock";

enum class SchedState : std::uint8_t { running, preempted, blocked };

// Such a loss says nothing about the program's own records.
inline bool is_from_kernel(const Record& record) {
  return record.origin->channel == kKernelChannel;
}

// Zero where the record has no such field.
inline std::uint64_t number_in(const Record& record, std::string_view key) {
  const auto value = fields_of(record).find(key);
  return value ? value->as_unsigned() : 0;
}

// Text, or the label of an enumeration. Empty where the record has no such field.
inline std::string_view text_in(const Record& record, std::string_view key) {
  const auto value = fields_of(record).find(key);
  if (!value) return {};
  return value->shape() == Shape::text ? value->as_text() : value->label().value_or("");
}

}  // namespace lookback::model
