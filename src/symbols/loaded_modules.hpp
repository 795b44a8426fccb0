// Names addresses from a list of modules that a process wrote itself.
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

  // Empty outside every module.
  [[nodiscard]] std::span<const Frame* const> frames_at(std::uint64_t address) const;
  // Of addresses inside instructions, innermost first. False if it met one outside every module.
  bool append_frames(std::span<const std::uint64_t> addresses,
                     std::vector<const Frame*>& frames) const;
  // Empty where no symbol covers it.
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
