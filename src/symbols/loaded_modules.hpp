// Names addresses from a list of modules that the process wrote itself.
//
// A record that holds addresses also says which modules they were in. So the addresses can be named
// without the kernel's record of the mappings, even after a library was unloaded or the process
// died.
#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "symbols/module.hpp"

namespace lookback::symbols {

class LoadedModules {
 public:
  // `list` is not trusted, and holds modules as <lookback/detail/modules.hpp> stores them. One
  // without a build id is named only from a file that has not changed since `loaded`.
  LoadedModules(Modules& modules, ByteView list, std::uint32_t pid, Time loaded);

  // Returns no frames for an address outside every module.
  [[nodiscard]] std::span<const Frame* const> frames_at(std::uint64_t address) const;
  // Appends the frames of `addresses`, innermost first. Each address must lie inside its
  // instruction, which a return address does not. Stops and returns false at one that is outside
  // every module.
  bool append_frames(std::span<const std::uint64_t> addresses,
                     std::vector<const Frame*>& frames) const;
  // The program's own function, rather than the std::lock_guard that is inlined into it.
  [[nodiscard]] std::string_view caller_at(std::uint64_t address) const;
  // Returns an empty string if no symbol covers the address.
  [[nodiscard]] std::string variable_at(std::uint64_t address) const;

 private:
  struct Loaded {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t bias;
    Module* module;
  };

  [[nodiscard]] const Loaded* module_at(std::uint64_t address) const;

  std::vector<Loaded> loaded_;
};

// Packed 64-bit values, which need not be aligned.
std::vector<std::uint64_t> addresses_in(ByteView bytes);

}  // namespace lookback::symbols
