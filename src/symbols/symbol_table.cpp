#include "symbols/symbol_table.hpp"

#include <dwarf.h>
#include <gelf.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <iterator>
#include <tuple>
#include <unordered_map>

#include <fmt/format.h>

#include "base/bytes.hpp"
#include "symbols/names.hpp"

namespace lookback::symbols {
namespace {

// Ranks the symbols that share an address. The least obscure is the name that callers write:
// malloc, not __libc_malloc.
auto obscurity(const ElfSymbol& symbol) {
  return std::tuple(GELF_ST_BIND(symbol.entry.st_info) == STB_LOCAL, std::strspn(symbol.name, "_"),
                    std::strchr(symbol.name, '@') != nullptr, std::strlen(symbol.name));
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& file, const ElfFile* debug) {
  std::vector<ElfSymbol> symbols = file.named_symbols();
  if (debug != nullptr) std::ranges::copy(debug->named_symbols(), std::back_inserter(symbols));
  std::erase_if(symbols, [](const ElfSymbol& each) { return each.entry.st_shndx == SHN_UNDEF; });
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
  read_stubs(file);
}

// On x86-64 a stub has 16 bytes, and jumps through the slot that a relocation names.
void SymbolTable::read_stubs(const ElfFile& file) {
  constexpr std::size_t kStubSize = 16;
  constexpr std::string_view kJumpThroughSlot = "\xFF\x25";
  constexpr std::size_t kJumpSize = 6;
  Elf_Scn* const relocations = file.section(".rela.plt");
  Elf_Scn* const stubs = file.section(file.section(".plt.sec") != nullptr ? ".plt.sec" : ".plt");
  GElf_Ehdr head;
  GElf_Shdr of_relocations;
  GElf_Shdr of_symbols;
  GElf_Shdr of_stubs;
  if (gelf_getehdr(file.elf(), &head) == nullptr || head.e_machine != EM_X86_64 ||
      gelf_getshdr(relocations, &of_relocations) == nullptr ||
      gelf_getshdr(stubs, &of_stubs) == nullptr) {
    return;
  }
  Elf_Scn* const symbols = elf_getscn(file.elf(), of_relocations.sh_link);
  const Elf_Data* const code = elf_getdata(stubs, nullptr);
  if (gelf_getshdr(symbols, &of_symbols) == nullptr || code == nullptr || code->d_buf == nullptr)
    return;

  std::unordered_map<std::uint64_t, const char*> slots;
  GElf_Rela relocation;
  for (int at = 0; gelf_getrela(elf_getdata(relocations, nullptr), at, &relocation) != nullptr;
       ++at) {
    GElf_Sym entry;
    const auto index = static_cast<int>(GELF_R_SYM(relocation.r_info));
    if (index != 0 && gelf_getsym(elf_getdata(symbols, nullptr), index, &entry) != nullptr) {
      slots[relocation.r_offset] = elf_strptr(file.elf(), of_symbols.sh_link, entry.st_name);
    }
  }
  for (std::size_t at = 0; at + kStubSize <= code->d_size; at += kStubSize) {
    const std::string_view stub(static_cast<const char*>(code->d_buf) + at, kStubSize);
    const std::size_t jump = stub.find(kJumpThroughSlot);
    if (jump > kStubSize - kJumpSize) continue;
    const std::uint64_t start = of_stubs.sh_addr + at;
    const auto distance = base::load<std::int32_t>(&stub[jump + kJumpThroughSlot.size()]);
    if (const char* const name =
            slots[start + jump + kJumpSize + static_cast<std::uint64_t>(distance)]) {
      stubs_.add(start, start + kStubSize, name);
    }
  }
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
    const auto offset = base::load<std::int32_t>(static_cast<const std::byte*>(data->d_buf) + at);
    starts_.push_back(header.sh_addr + static_cast<std::uint64_t>(offset));
  }
  std::sort(starts_.begin(), starts_.end());
}

std::string SymbolTable::function_at(std::uint64_t address) const {
  if (const auto* const found = functions_.find(address)) return plain_name(found->value);
  const auto* const stub = stubs_.find(address);
  return stub != nullptr ? plain_name(stub->value) + "@plt" : std::string();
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

std::optional<std::uint64_t> SymbolTable::end_of_function(std::uint64_t start) const {
  if (const auto* const found = functions_.find(start)) return found->end;
  const auto after = std::upper_bound(starts_.begin(), starts_.end(), start);
  return after != starts_.end() ? std::optional(*after) : std::nullopt;
}

std::uint64_t SymbolTable::start_of_function(std::uint64_t address) const {
  const auto after = std::upper_bound(starts_.begin(), starts_.end(), address);
  return after != starts_.begin() ? *std::prev(after) : address;
}

}  // namespace lookback::symbols
