// Unwinding by frame pointer, for where the tables or the copy of the stack run out.
//
// The register says nothing about whether the function at hand has set it. If it hasn't, the
// register is its caller's, and following it leaves that caller out, or else it holds any number.
// So the tables or the function's first instructions must vouch for each step.
#pragma once

#include <cstdint>
#include <span>

#include "symbols/call_frames.hpp"
#include "symbols/module.hpp"

namespace lookback::symbols {

// Turns the registers into those of the caller, within the copy.
Step step_by_frame_pointer(const StackCopy& stack, Registers& registers);

// The kernel's return addresses from the frame at `frame` outwards. Empty unless the copy shows
// that the kernel's walk, which began at `first_frame`, came through that frame.
std::span<const std::uint64_t> return_addresses_from(const StackCopy& stack,
                                                     std::uint64_t first_frame,
                                                     std::uint64_t frame);

// For code without tables: whether its function has set the frame pointer by that address.
bool has_set_frame_pointer(Module& module, std::uint64_t address);

// For code without tables: whether `return_address` follows a call of the function at `address`.
bool returns_from(Module& module, std::uint64_t address, std::uint64_t return_address);

}  // namespace lookback::symbols
