// Names functions and variables from a module's ELF symbols.
//
// An address gets a name only if it lies inside the symbol's size, so code in a stripped file is
// never named after a neighbouring function. If several symbols share an address, the one that
// callers would write is chosen. Stubs in the procedure linkage table have no symbols, and are
// named after the functions that they jump to.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/elf_file.hpp"
#include "symbols/ranges.hpp"

namespace lookback::symbols {

struct Variable {
  std::uint64_t address = 0;
  std::uint64_t size = 0;
};

// The ELF symbols of one module. It points into the files, which must outlive it.
class SymbolTable {
 public:
  // `debug` may be null.
  SymbolTable(const ElfFile& file, const ElfFile* debug);

  // Returns an empty string if no symbol covers the address.
  [[nodiscard]] std::string function_at(std::uint64_t address) const;
  // Returns "name", or "name+0x28" for an address inside the variable, or an empty string if no
  // symbol covers the address.
  [[nodiscard]] std::string variable_at(std::uint64_t address) const;
  [[nodiscard]] std::vector<Variable> variables_named(std::string_view name) const;

  // Returns the start of the function whose symbol covers `address`, if there is one.
  [[nodiscard]] std::optional<std::uint64_t> start_of_symbol(std::uint64_t address) const {
    const auto* const found = functions_.find(address);
    return found != nullptr ? std::optional(found->start) : std::nullopt;
  }

  // Returns the start of the function that contains `address`, according to the unwind tables,
  // which a stripped file keeps. If they don't say, it returns the address itself.
  [[nodiscard]] std::uint64_t start_of_function(std::uint64_t address) const;
  // Where the code that begins at `start` ends: by its symbol, or else at the next function in the
  // unwind tables.
  [[nodiscard]] std::optional<std::uint64_t> end_of_function(std::uint64_t start) const;
  // The symbol as it is stored, with any suffix such as ".cold". Empty if there is none.
  [[nodiscard]] std::string_view symbol_at(std::uint64_t address) const {
    const auto* const found = functions_.find(address);
    return found != nullptr ? found->value : "";
  }

 private:
  void read_function_starts(const ElfFile& file);
  void read_stubs(const ElfFile& file);

  Ranges<const char*> functions_;
  Ranges<const char*> stubs_;  // of the procedure linkage table, by what they lead to
  Ranges<const char*> variables_;
  std::vector<std::uint64_t> starts_;
};

}  // namespace lookback::symbols
