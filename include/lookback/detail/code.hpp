// How compiled-in blocks and calls are named in a buffer. Not for programs.
#pragma once

#include <cstdint>
#include <string_view>

namespace lookback::detail::code {

// A function is a span of its own name, whose file is this and the name of its module.
inline constexpr std::string_view kCallsFolder = "lookback.calls/";
inline constexpr std::string_view kAllCalls = "lookback.calls/*:*";

// A module's blocks are events of this name. Their file is the folder and the name of the module,
// and their format is "BIAS BUILD_ID PATH", the first two in hexadecimal. The one field is a u32:
// the address as the module was linked. Outside every module it is a u64, and there is no format.
inline constexpr std::string_view kBranchName = "lookback.branch";
inline constexpr std::string_view kBlocksFolder = "lookback.blocks/";
// In the u32: the thread's block before this one was not recorded.
inline constexpr std::uint32_t kAfterPause = 1U << 31;

}  // namespace lookback::detail::code
