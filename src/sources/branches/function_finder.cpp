#include "sources/branches/function_finder.hpp"

#include <gelf.h>

#include <algorithm>

#include "symbols/debug_files.hpp"
#include "symbols/elf_file.hpp"
#include "symbols/names.hpp"

namespace lookback::sources {
namespace {

std::vector<std::uint64_t> offsets_in(const symbols::ElfFile& file,
                                      const symbols::FileIdentity& identity,
                                      std::string_view name) {
  std::vector<std::uint64_t> offsets;
  const auto visit = [&](const symbols::ElfSymbol& symbol) {
    const GElf_Sym& entry = symbol.entry;
    const int type = GELF_ST_TYPE(entry.st_info);
    if ((type != STT_FUNC && type != STT_NOTYPE) || entry.st_shndx == SHN_UNDEF ||
        symbols::fit_of_name(symbol.name, name) != symbols::NameFit::whole) {
      return;
    }
    if (const auto offset = file.offset_of(entry.st_value, PF_X)) offsets.push_back(*offset);
  };
  std::ranges::for_each(file.named_symbols(), visit);
  if (offsets.empty() && file.section(".symtab") == nullptr) {
    symbols::Notes unused;  // Naming the branches gives the same notes.
    if (const auto debug = symbols::open_debug_file(file, identity.path, identity.pid, unused)) {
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
    known->second = offsets_in(*file, mapping.file, name_);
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

}  // namespace lookback::sources
