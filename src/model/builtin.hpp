// The records that Lookback itself defines, for the sources that write them. Whoever reads them
// uses the typed views in views.hpp. docs/profiling.md lists their fields.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::model {

// What the kernel reports is a writer of its own, beside the thread that it is about.
inline constexpr std::string_view kKernelChannel = "lookback.kernel";
// So is the profile library.
inline constexpr std::string_view kProfileChannel = "lookback.profile";
// So are the waits that are seen from outside, each of which is written whole at its end.
inline constexpr std::string_view kWaitsChannel = "lookback.waits";
// So are system calls and probes. Like a program's own, these records are the edges of spans.
inline constexpr std::string_view kProbesChannel = "lookback.probes";
// So is an archive, for its statistics and for what it has thinned out, which is whole spans.
inline constexpr std::string_view kArchiveChannel = "lookback.archive";

inline constexpr std::string_view kSampleName = "lookback.sample";
inline constexpr std::string_view kSchedName = "lookback.sched";
inline constexpr std::string_view kExitName = "lookback.exit";
inline constexpr std::string_view kThrottledName = "lookback.throttled";
inline constexpr std::string_view kLockName = "lookback.lock";
inline constexpr std::string_view kUnlockName = "lookback.unlock";
inline constexpr std::string_view kAllocName = "lookback.alloc";
inline constexpr std::string_view kFreeName = "lookback.free";
inline constexpr std::string_view kUsageName = "lookback.usage";
inline constexpr std::string_view kWaitName = "lookback.wait";
inline constexpr std::string_view kDeathName = "lookback.death";
inline constexpr std::string_view kOutlierName = "lookback.outlier";
inline constexpr std::string_view kSendName = "lookback.send";
inline constexpr std::string_view kTraceName = "lookback.trace";
inline constexpr std::string_view kTraceparentName = "lookback.traceparent";
inline constexpr std::string_view kTraceIdKey = "trace_id";  // the context of a LOOKBACK_TRACE
inline constexpr std::string_view kMinuteName = "lookback.minute";
inline constexpr std::string_view kThinnedCause = "thinned";
inline constexpr std::string_view kSystemCallPrefix = "syscall.";
// LOOKBACK_RESUME records a scope whose name is the span's with this after it.
inline constexpr std::string_view kResumeSuffix = ".resume";

enum class SchedState : std::uint8_t { running, preempted, blocked };

inline bool is_from_kernel(const Record& record) {
  return record.origin->channel == kKernelChannel;
}

inline bool is_from_profile_library(const Record& record) {
  return record.origin->channel == kProfileChannel;
}

// Whether it is the edge of a span that was timed outside the program, by the kernel's clock.
inline bool is_outside_edge(const Record& record) {
  return record.origin->channel == kProbesChannel || record.origin->channel == kWaitsChannel;
}

inline bool is_from_archive(const Record& record) {
  return record.origin->channel == kArchiveChannel;
}

inline bool is_from_program(const Record& record) {
  return !is_from_kernel(record) && !is_from_profile_library(record) && !is_outside_edge(record) &&
         !is_from_archive(record);
}

inline bool may_hide_edge(const Record& lost) {
  return is_from_program(lost) || lost.origin->channel == kProbesChannel;
}

// "lookback.lost", with the fields "count", "until_ns" and "cause".
const EventType& lost_type();

// "lookback.mark", with one text field, "text".
const EventType& mark_type();

// "lookback.sched", with the fields "state" (a SchedState) and "cpu" (16 bits).
const EventType& sched_type();

// "lookback.exit", of a thread, with no fields.
const EventType& exit_type();

// A record of Kind::lost that owns its payload, but not `origin`.
class LossRecord {
 public:
  // `first_seq` numbers the first record lost. It places the loss among records of equal time.
  LossRecord(const Origin* origin, Time time, const Loss& loss,
             std::optional<std::uint64_t> first_seq = std::nullopt);
  LossRecord(const LossRecord& other);
  LossRecord& operator=(const LossRecord& other);
  LossRecord(LossRecord&&) noexcept = default;
  LossRecord& operator=(LossRecord&&) noexcept = default;
  ~LossRecord() = default;

  [[nodiscard]] const Record& record() const { return record_; }

 private:
  std::vector<std::byte> payload_;
  Record record_;
};

}  // namespace lookback::model
