// What stepping needs to know of x86-64 code.
#pragma once

#include <sys/user.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include <lookback/branch.hpp>

#if defined(__x86_64__)
namespace lookback::sources {

using Registers = user_regs_struct;

struct Instruction {
  // Whether going on at `pc` shows that it branched.
  [[nodiscard]] bool has_branched_to(std::uint64_t pc) const;

  std::uint64_t address = 0;
  std::uint8_t size = 0;  // 0 if it can't be decoded
  std::optional<BranchKind> branch{};
  bool is_conditional = false;
};

// `code` starts at the registers' instruction pointer.
Instruction first_instruction(ByteView code, const Registers& registers);

// The first address that running on from there must come to, and beyond which it may branch.
std::uint64_t end_of_straight_line(ByteView code, const Registers& registers);

// Where each branch in `code` leads, of those that name their target.
std::vector<std::uint64_t> direct_targets(ByteView code, const Registers& registers);

using ReadWord = std::function<std::optional<std::uint64_t>(std::uint64_t)>;

// Where the return or the indirect branch at the start of `code` would lead.
std::optional<std::uint64_t> target_of(ByteView code, const Registers& registers,
                                       const ReadWord& read);

// At a function's entry: the call that led there, if it names the function, and else 0.
std::uint64_t direct_caller(const Registers& registers, const ReadWord& read);

}  // namespace lookback::sources
#endif
