// The code that one process has mapped, and the stacks of its threads.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <span>
#include <string_view>
#include <vector>

#include <lookback/stack.hpp>

#include "symbols/call_frames.hpp"
#include "symbols/jit_map.hpp"
#include "symbols/module.hpp"

namespace lookback::symbols {

struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t file_offset = 0;
  FileIdentity file{};  // its path is as the kernel gives it, such as "//anon" or "[vdso]"
};

// The executable mappings of a running process, the program's own first. Empty if it has ended.
std::vector<Mapping> read_mappings(std::uint32_t pid);

// The stack of `frames`, which are interned and innermost first. Null if there are none.
const Stack* stack_of(std::span<const Frame* const> frames, bool truncated);

class AddressSpace {
 public:
  // `born` is no later than the start of the process's program.
  AddressSpace(Modules& modules, std::uint32_t pid, std::chrono::system_clock::time_point born);

  // It replaces what it overlaps.
  void map(const Mapping& mapping);
  void inherit_from(const AddressSpace& parent) { regions_ = parent.regions_; }

  // Of one instruction, innermost first. Empty outside all code.
  std::vector<const Frame*> frames_at(std::uint64_t address);

  // Appends the frames, innermost first. False if the stack goes on beyond them.
  bool unwind(Registers registers, const StackCopy& stack, std::vector<const Frame*>& frames);

  // Where the variables of that name are, in the first of `mappings` that has any.
  static std::vector<Variable> find_variable(const std::vector<Mapping>& mappings,
                                             std::string_view name);

 private:
  struct Region {
    std::uint64_t end;
    std::uint64_t bias;  // an address less its offset in the file
    Module* module;      // null for generated code
  };

  [[nodiscard]] const Region* region_at(std::uint64_t address) const;

  Modules* modules_;
  std::map<std::uint64_t, Region> regions_;  // by start
  JitMap jit_;
};

}  // namespace lookback::symbols
