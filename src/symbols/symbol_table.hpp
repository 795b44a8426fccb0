#pragma once

#include <cstdint>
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

  // Empty where no symbol covers the address.
  [[nodiscard]] std::string function_at(std::uint64_t address) const;
  // "name", or "name+0x28" inside it. Empty likewise.
  [[nodiscard]] std::string variable_at(std::uint64_t address) const;
  [[nodiscard]] std::vector<Variable> variables_named(std::string_view name) const;

  // Where the function around `address` starts, going by the unwind tables, which a stripped file
  // keeps. The address itself if they don't say.
  [[nodiscard]] std::uint64_t start_of_function(std::uint64_t address) const;

 private:
  void read_function_starts(const ElfFile& file);
  void read_stubs(const ElfFile& file);

  Ranges<const char*> functions_;
  Ranges<const char*> stubs_;  // of the procedure linkage table, by what they lead to
  Ranges<const char*> variables_;
  std::vector<std::uint64_t> starts_;
};

}  // namespace lookback::symbols
