#include "symbols/symbol_table.hpp"

#include <dwarf.h>
#include <gelf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

#include <fmt/format.h>

#include "model/bytes.hpp"
#include "symbols/names.hpp"

namespace lookback::symbols {
namespace {

struct ElfSymbol {
  GElf_Sym entry;
  const char* name;
};

void collect_symbols(Elf* elf, std::vector<ElfSymbol>& symbols) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr ||
        (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM)) {
      continue;
    }
    Elf_Data* const data = elf_getdata(section, nullptr);
    GElf_Sym entry;
    for (int at = 0; gelf_getsym(data, at, &entry) != nullptr; ++at) {
      const char* const name = elf_strptr(elf, header.sh_link, entry.st_name);
      if (name != nullptr && *name != '\0' && entry.st_shndx != SHN_UNDEF) {
        symbols.push_back({entry, name});
      }
    }
  }
}

// Of the names for one address, the lowest is the one that callers write: malloc, not
// __libc_malloc.
auto obscurity(const ElfSymbol& symbol) {
  return std::tuple(GELF_ST_BIND(symbol.entry.st_info) == STB_LOCAL, std::strspn(symbol.name, "_"),
                    std::strchr(symbol.name, '@') != nullptr, std::strlen(symbol.name));
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, const ElfFile* debug) {
  std::vector<ElfSymbol> symbols;
  collect_symbols(file.elf(), symbols);
  if (debug != nullptr) collect_symbols(debug->elf(), symbols);
  std::sort(symbols.begin(), symbols.end(), [](const ElfSymbol& a, const ElfSymbol& b) {
    if (a.entry.st_value != b.entry.st_value) return a.entry.st_value < b.entry.st_value;
    return obscurity(b) < obscurity(a);
  });
  for (const auto& [entry, name] : symbols) {
    const int type = GELF_ST_TYPE(entry.st_info);
    const std::uint64_t end = entry.st_value + entry.st_size;
    if (type == STT_FUNC || type == STT_GNU_IFUNC) functions_.add(entry.st_value, end, name);
    if (type == STT_OBJECT) variables_.add(entry.st_value, end, name);
  }
  read_function_starts(file);
}

// Linkers write .eh_frame_hdr in one form: these four bytes, a pointer, a count, and then a sorted
// pair of 32-bit offsets for each function.
void SymbolTable::read_function_starts(const ElfFile& file) {
  constexpr std::array<std::uint8_t, 4> kForm{1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                              DW_EH_PE_datarel | DW_EH_PE_sdata4};
  constexpr std::size_t kHeadSize = 12;
  constexpr std::size_t kPairSize = 8;
  Elf_Scn* const section = file.section(".eh_frame_hdr");
  GElf_Shdr header;
  if (section == nullptr || gelf_getshdr(section, &header) == nullptr) return;
  const Elf_Data* const data = elf_getdata(section, nullptr);
  if (data == nullptr || data->d_size < kHeadSize ||
      std::memcmp(data->d_buf, kForm.data(), kForm.size()) != 0) {
    return;
  }
  for (std::size_t at = kHeadSize; at + kPairSize <= data->d_size; at += kPairSize) {
    const auto offset = model::load<std::int32_t>(static_cast<const std::byte*>(data->d_buf) + at);
    starts_.push_back(header.sh_addr + static_cast<std::uint64_t>(offset));
  }
  std::sort(starts_.begin(), starts_.end());
}

std::string SymbolTable::function_at(std::uint64_t address) const {
  const auto* const found = functions_.find(address);
  return found != nullptr ? plain_name(found->value) : std::string();
}

std::string SymbolTable::variable_at(std::uint64_t address) const {
  const auto* const found = variables_.find(address);
  if (found == nullptr) return {};
  const std::string name = plain_name(found->value);
  return address == found->start ? name : fmt::format("{}+{:#x}", name, address - found->start);
}

std::vector<Variable> SymbolTable::variables_named(std::string_view name) const {
  std::vector<Variable> found;
  for (const auto& [start, end, symbol] : variables_.entries()) {
    const bool is_repeat = !found.empty() && found.back().address == start;
    if (!is_repeat && (symbol == name || plain_name(symbol) == name)) {
      found.push_back({start, end - start});
    }
  }
  return found;
}

std::uint64_t SymbolTable::start_of_function(std::uint64_t address) const {
  const auto after = std::upper_bound(starts_.begin(), starts_.end(), address);
  return after != starts_.begin() ? *std::prev(after) : address;
}

}  // namespace lookback::symbols
