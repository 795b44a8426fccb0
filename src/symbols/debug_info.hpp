// Finds the source file, the line and the chain of inlined calls for an address, from DWARF.
//
// DWARF is large, and a profile touches little of it. So the constructor indexes only the address
// ranges of the compilation units, and a unit's functions are indexed when an address in it is
// first looked up. A lookup then descends from the function through the inlined calls that contain
// the address. A function is named from its mangled name if it has one, and otherwise from the
// scopes around its declaration.
#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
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

// The DWARF of one module.
class DebugInfo {
 public:
  // `file` must outlive this object, and need not have DWARF.
  explicit DebugInfo(const ElfFile& file);

  // Returns the places of an address, innermost first. All but the last are inlined. The result is
  // empty if the DWARF doesn't cover the address.
  std::vector<Place> places_at(std::uint64_t address);

  // The entry of the function whose code has this address.
  std::optional<Dwarf_Die> function_at(std::uint64_t address);
  // How many inlined copies there are of each function whose symbol or plain name is wanted.
  std::map<std::string, std::size_t> count_inlined(
      const std::function<bool(std::string_view name)>& is_wanted);

  // Null without DWARF.
  [[nodiscard]] Dwarf* dwarf() const { return dwarf_.get(); }
  // Whether places_at() has needed a .dwo file that it could not read.
  [[nodiscard]] bool lacks_split_unit() const { return lacks_split_unit_; }

 private:
  const Ranges<Dwarf_Die>& functions_of(Dwarf_Die unit);
  // Adds the functions inside the last of `scopes`. The first of `scopes` is the unit.
  void add_functions(std::vector<Dwarf_Die>& scopes, Ranges<Dwarf_Die>& functions);
  [[nodiscard]] std::string prefix_for(const std::vector<Dwarf_Die>& scopes,
                                       const char* function) const;
  // The name includes the function's scope only if its unit has been indexed. function_name() makes
  // sure of that.
  [[nodiscard]] std::string known_name(Dwarf_Die function) const;
  std::string function_name(Dwarf_Die function);

  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  Ranges<Dwarf_Die> units_;  // Clang writes no .debug_aranges, which libdw's own search needs
  // Both maps are keyed by Dwarf_Die::addr, because offsets repeat in a file that dwz has split
  // off.
  std::unordered_map<const void*, Ranges<Dwarf_Die>> functions_;  // of each unit
  // The scope, such as "db::Table::", of each function that is local to its file and so has no
  // mangled name.
  std::unordered_map<const void*, std::string> prefixes_;
  bool lacks_split_unit_ = false;
};

}  // namespace lookback::symbols
