// The field numbers of Perfetto's trace format, by message.
#pragma once

#include <cstdint>

namespace lookback::output::perfetto {

using Number = std::uint32_t;

namespace trace {
inline constexpr Number kPacket = 1;
}

namespace packet {
inline constexpr Number kClockSnapshot = 6, kTimestamp = 8, kSequenceId = 10, kTrackEvent = 11,
                        kInternedData = 12, kSequenceFlags = 13, kTrackDescriptor = 60,
                        kPerfSample = 66;
inline constexpr std::uint32_t kStateCleared = 1, kNeedsState = 2;
}  // namespace packet

namespace clock {
inline constexpr Number kClocks = 1;              // in ClockSnapshot
inline constexpr Number kId = 1, kTimestamp = 2;  // in each of those
inline constexpr std::uint32_t kRealtime = 1, kBoottime = 6;
}  // namespace clock

namespace track {
inline constexpr Number kUuid = 1, kName = 2, kProcess = 3, kThread = 4, kParent = 5, kCounter = 8;
// In the descriptors of a process and of a thread.
inline constexpr Number kPid = 1, kTid = 2, kThreadName = 5, kProcessName = 6;
}  // namespace track

namespace event {
inline constexpr Number kAnnotations = 4, kType = 9, kTrack = 11, kCategories = 22, kName = 23,
                        kCounterValue = 30, kDoubleCounterValue = 44, kFlowIds = 47,
                        kTerminatingFlowIds = 48;
enum class Type : std::uint8_t { begin = 1, end = 2, instant = 3, counter = 4 };
}  // namespace event

namespace annotation {
inline constexpr Number kBool = 2, kUnsigned = 3, kSigned = 4, kDouble = 5, kString = 6,
                        kPointer = 7, kName = 10, kEntries = 11, kElements = 12;
}

namespace interned {
inline constexpr Number kFunctionNames = 5, kFrames = 6, kCallstacks = 7, kBuildIds = 16,
                        kMappingPaths = 17, kMappings = 19;
inline constexpr Number kIid = 1;   // in every entry
inline constexpr Number kText = 2;  // in a string
inline constexpr Number kFrameIds = 2;
inline constexpr Number kFunctionNameId = 2, kMappingId = 3, kRelativePc = 4;
inline constexpr Number kBuildId = 2, kPathIds = 7;
}  // namespace interned

namespace sample {
inline constexpr Number kCpu = 1, kPid = 2, kTid = 3, kCallstack = 4, kCpuMode = 5;
inline constexpr std::int32_t kUserMode = 2;
}  // namespace sample

}  // namespace lookback::output::perfetto
