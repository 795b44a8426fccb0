// Tracks the code that one process has mapped, and unwinds copies of its threads' stacks.
//
// By the time a sample is unwound, the process may have unloaded a library or ended. So unwinding
// never reads the process's memory. It uses the sample's registers, its copy of the stack, and the
// mappings, which the caller must report through map() in the order in which they were made. Each
// step finds the module at the current address, names the frame, and asks the module's unwind
// tables for the caller's registers. Where the tables or the copy run out, as in generated code,
// frame pointers take over: see frame_pointers.hpp.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include <lookback/stack.hpp>
#include <optional>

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

// Nothing for generated code. The path is without the kernel's "(deleted)".
std::optional<FileIdentity> module_file_of(const Mapping& mapping);

class AddressSpace {
 public:
  // `born` is no later than the start of the process's program.
  AddressSpace(Modules& modules, std::uint32_t pid, std::chrono::system_clock::time_point born);

  // Adds a mapping, which replaces whatever it overlaps.
  void map(const Mapping& mapping);
  void inherit_from(const AddressSpace& parent) { regions_ = parent.regions_; }

  // Returns the frames of one instruction, innermost first, or none if the address is outside all
  // code.
  std::vector<const Frame*> frames_at(std::uint64_t address);

  // Names a global or static variable. Empty for any other address.
  std::string variable_at(std::uint64_t address);

  // Appends the stack's frames, innermost first. Returns false if it could not reach the outermost
  // frame. Generated code without a name gets a placeholder, which LateNames settles.
  bool unwind(Registers registers, const StackCopy& stack, std::vector<const Frame*>& frames);

  [[nodiscard]] const std::shared_ptr<JitMap>& jit() const { return jit_; }

  // Finds the variables of that name, in the first of `mappings` that has any.
  static std::vector<Variable> find_variable(const std::vector<Mapping>& mappings,
                                             std::string_view name);

 private:
  struct Region {
    std::uint64_t end;
    std::uint64_t bias;  // an address less its offset in the file
    Module* module;      // null for generated code

    // As the module was linked.
    [[nodiscard]] std::uint64_t linked(std::uint64_t address) const {
      return module->address_of(address - bias);
    }
  };

  [[nodiscard]] const Region* region_at(std::uint64_t address) const;
  void append_frames(const Region& region, std::uint64_t pc, std::vector<const Frame*>& frames);
  Step step_without_tables(const Region& region, bool is_interrupted, const StackCopy& stack,
                           Registers& registers, std::vector<const Frame*>& frames);
  [[nodiscard]] bool keeps_frame_pointer(const Region& region, std::uint64_t pc) const;
  void append_callers(std::uint64_t pc, std::span<const std::uint64_t> return_addresses,
                      std::vector<const Frame*>& frames);

  Modules* modules_;
  std::map<std::uint64_t, Region> regions_;  // by start
  std::shared_ptr<JitMap> jit_;
};

}  // namespace lookback::symbols
