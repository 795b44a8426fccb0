// What the add-ons that `lookback record` preloads have agreed with it. Not for programs.
//
// An add-on records addresses, and with each record the modules that they are in. So every record
// can be named by itself, whatever was lost, unloaded or forked before it.
#pragma once

#include <cstdint>

namespace lookback::detail::addons {

// The file of each event that an add-on defines.
inline constexpr const char* kFile = "<lookback add-on>";

// An array of addresses inside call instructions, innermost first. A last 0 says there were more.
inline constexpr const char* kAddresses = "addresses";
// Bytes: one module after another, as in modules.hpp.
inline constexpr const char* kModules = "modules";
inline constexpr const char* kLock = "lock";
inline constexpr const char* kHolderAddress = "holder_address";

// The waits that a process has open lasted until this record, and are not followed beyond it.
inline constexpr const char* kStillWaiting = "lookback.still_waiting";

// A module allocates or releases memory in a way that the add-on can't see. The fields are the
// `function`, the `module`'s path, and whether the module `defines` that function or calls it.
inline constexpr const char* kAllocBypass = "lookback.alloc_bypass";

// In the environment: the mean number of bytes between two sampled allocations. 0 asks for the
// default, with fewer samples from busy call sites.
inline constexpr const char* kAllocEvery = "LOOKBACK_ALLOC_EVERY";
inline constexpr std::uint64_t kDefaultAllocEvery = std::uint64_t{256} << 10;

}  // namespace lookback::detail::addons
