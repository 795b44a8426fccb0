// Finds out from a module's unwind tables how to get from a frame to its caller's.
//
// Only three registers matter for a stack: the program counter, the stack pointer and the frame
// pointer. So a rule fits one word, and is cached by address. Nothing here locks or allocates.
#pragma once

#include <cstdint>

#include "ring/layout.hpp"

namespace lookback::profile {

// The canonical frame address, or CFA, is the stack pointer before the call that made the frame.
struct Rule {
  enum class Cfa : std::uint8_t {
    no_table,     // the frame pointer has to do
    unsupported,  // the stack is cut here
    outermost,
    from_sp,
    from_fp,
    at_sp,  // it is stored at that offset, in a function that realigns its stack
    at_fp,
    signal,  // the kernel has put the interrupted registers on the stack
  };
  static constexpr std::int8_t kUnchanged = INT8_MAX;
  static constexpr std::int8_t kAtFramePointer = INT8_MAX - 1;

  std::int32_t offset : 27;
  Cfa cfa : 4;
  bool adds_word : 1;           // to a CFA that is stored
  std::int16_t return_address;  // in words from the CFA; 0 if it is still in its register
  std::int8_t frame_pointer;    // in words from the return address, or one of the two above
  std::uint8_t module;          // see module_numbered(); 0 if there is none
};

static_assert(sizeof(Rule) == 8);

// `address` is inside an instruction.
Rule rule_at(std::uint64_t address) noexcept;

// The start of the function around an address, or 0.
std::uint64_t function_at(std::uint64_t address) noexcept;

// The catalog's entry for Rule::module. `address` is in that module.
ring::EntryOffset module_numbered(std::uint8_t number, std::uint64_t address) noexcept;

// The catalog's entry for the module of a global or static variable, or none.
ring::EntryOffset module_of_variable(std::uint64_t address) noexcept;

// After a library is unloaded, or the buffer has changed.
void forget_rules() noexcept;

}  // namespace lookback::profile
