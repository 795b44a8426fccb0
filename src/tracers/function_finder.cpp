#include "tracers/function_finder.hpp"

#include <gelf.h>

#include <algorithm>
#include <cctype>

#include "symbols/elf_file.hpp"
#include "symbols/names.hpp"

namespace lookback::tracers {
namespace {

// Without template arguments and tags such as [abi:cxx11].
std::string outside_brackets(std::string_view name) {
  std::string outside;
  int depth = 0;
  for (const char letter : name) {
    if (letter == '<' || letter == '[') ++depth;
    if (depth == 0) outside += letter;
    if (letter == '>' || letter == ']') --depth;
  }
  return outside;
}

// A word that the symbol must hold, which saves demangling nearly all others.
std::string_view first_word_of(std::string_view name) {
  if (name.starts_with("std::") || name.starts_with("operator")) return {};
  const auto* const end = std::ranges::find_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
  return {name.begin(), end};
}

bool is_named(std::string_view symbol, std::string_view name) {
  if (symbol == name) return true;
  // A cold part is jumped into, and is no way into the function.
  if (symbol.find(first_word_of(name)) == std::string_view::npos ||
      symbol.find(".cold") != std::string_view::npos) {
    return false;
  }
  const std::string plain = symbols::plain_name(symbol);
  return plain == name || outside_brackets(plain) == name;
}

std::vector<std::uint64_t> offsets_in(const symbols::ElfFile& file, const std::string& path,
                                      std::string_view name) {
  std::vector<std::uint64_t> offsets;
  const auto visit = [&](const symbols::ElfSymbol& symbol) {
    const GElf_Sym& entry = symbol.entry;
    const int type = GELF_ST_TYPE(entry.st_info);
    if ((type != STT_FUNC && type != STT_NOTYPE) || entry.st_shndx == SHN_UNDEF ||
        !is_named(symbol.name, name)) {
      return;
    }
    GElf_Phdr segment;
    for (int at = 0; gelf_getphdr(file.elf(), at, &segment) != nullptr; ++at) {
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
          entry.st_value - segment.p_vaddr < segment.p_filesz) {
        offsets.push_back(entry.st_value - segment.p_vaddr + segment.p_offset);
      }
    }
  };
  std::ranges::for_each(file.named_symbols(), visit);
  if (offsets.empty() && file.section(".symtab") == nullptr) {
    if (const auto debug = file.open_debug_file(path)) {
      std::ranges::for_each(debug->named_symbols(), visit);
    }
  }
  std::ranges::sort(offsets);
  offsets.erase(std::unique(offsets.begin(), offsets.end()), offsets.end());
  return offsets;
}

}  // namespace

std::vector<std::uint64_t> FunctionFinder::find_in(const symbols::Mapping& mapping) {
  if (!mapping.file.path.starts_with('/')) return {};
  const auto [known, is_new] = known_.try_emplace({mapping.file.path, mapping.file.inode});
  if (const auto file = is_new ? symbols::open_same_file(mapping.file) : nullptr) {
    known->second = offsets_in(*file, mapping.file.path, name_);
  }
  std::vector<std::uint64_t> addresses;
  for (const std::uint64_t offset : known->second) {
    if (offset - mapping.file_offset < mapping.end - mapping.start) {
      addresses.push_back(mapping.start + offset - mapping.file_offset);
    }
  }
  return addresses;
}

bool has_symbol(const std::string& path, std::string_view symbol) {
  const auto file = symbols::ElfFile::open(path);
  return file && std::ranges::any_of(file->named_symbols(), [&](const symbols::ElfSymbol& each) {
           const std::string_view name = each.name;
           return name.substr(0, name.find('@')) == symbol;
         });
}

}  // namespace lookback::tracers
