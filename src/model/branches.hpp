// Records of branches and of calls, as every source yields them. See docs/branches.md.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include <lookback/branch.hpp>

namespace lookback::model {

// The tracers of `record --branches` are a writer of their own, beside the thread that they follow.
inline constexpr std::string_view kBranchChannel = "lookback.branches";

const EventType& branch_type();

using BranchFields = std::array<std::byte, 17>;
BranchFields branch_fields(std::uint64_t from, std::uint64_t to, BranchKind kind);

// Each list is one address's frames, innermost first, and is empty where nothing is known.
const Stack* branch_stack(std::span<const Frame* const> from, std::span<const Frame* const> to);

std::string_view name_of_branch(BranchKind kind);
// "parse (lexer.c:40)"; without a line "memcpy (libc.so.6+0x9a0c0)", the address, or "?".
std::string place_of(const BranchEnd& end);

}  // namespace lookback::model
