#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbols/elf_file.hpp"
#include "symbols/ranges.hpp"

namespace lookback::symbols {

struct Place {
  std::string function;  // may be empty
  std::string file;
  std::uint32_t line = 0;
};

// Files, lines and inlined calls, from DWARF.
class DebugInfo {
 public:
  // `file` must outlive it, and need not have DWARF.
  explicit DebugInfo(const ElfFile& file);

  // Innermost first; all but the last are inlined. Empty where the DWARF has no such address.
  std::vector<Place> places_at(std::uint64_t address);

  // Null without DWARF.
  [[nodiscard]] Dwarf* dwarf() const { return dwarf_.get(); }

 private:
  const Ranges<Dwarf_Die>& functions_of(Dwarf_Die unit);

  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  Ranges<Dwarf_Die> units_;  // Clang writes no .debug_aranges, which libdw's own search needs
  std::unordered_map<Dwarf_Off, Ranges<Dwarf_Die>> functions_;  // by unit
};

}  // namespace lookback::symbols
