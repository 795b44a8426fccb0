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
  // Those within the last of `scopes`, which starts with the unit.
  void add_functions(std::vector<Dwarf_Die>& scopes, Ranges<Dwarf_Die>& functions);
  [[nodiscard]] std::string prefix_for(const std::vector<Dwarf_Die>& scopes,
                                       const char* function) const;
  // It has its scope only if its unit has been read, which function_name() sees to.
  [[nodiscard]] std::string known_name(Dwarf_Die function) const;
  std::string function_name(Dwarf_Die function);

  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  Ranges<Dwarf_Die> units_;  // Clang writes no .debug_aranges, which libdw's own search needs
  // Both by Dwarf_Die::addr, since offsets repeat in a file that dwz has split off.
  std::unordered_map<const void*, Ranges<Dwarf_Die>> functions_;  // of each unit
  // Such as "db::Table::", for each function that is local to its file and so has no mangled name.
  std::unordered_map<const void*, std::string> prefixes_;
};

}  // namespace lookback::symbols
