#include "runtime/function_symbols.hpp"

#include <elf.h>

#include <bit>

#include "runtime/system.hpp"

namespace lookback::runtime {

// A hash table with open addressing. Its slots follow it.
struct FunctionSymbols {
  struct Slot {
    std::uint64_t address;
    std::string_view name;
  };

  [[nodiscard]] Slot& slot_for(std::uint64_t address) const noexcept {
    for (std::uint64_t at = address * 0x9E37'79B9'7F4A'7C15 >> 32;; ++at) {
      Slot& slot = slots[at & mask];
      if (slot.address == address || slot.address == 0) return slot;
    }
  }

  Slot* slots;
  std::size_t mask;
};

namespace {

constexpr FunctionSymbols kNoSymbols{};

// Empty unless all of it is in the file.
template <class T>
std::span<const T> table_in(ring::Bytes file, std::uint64_t offset, std::uint64_t size) noexcept {
  if (offset > file.size() || size > file.size() - offset || offset % alignof(T) != 0) return {};
  return {reinterpret_cast<const T*>(file.data() + offset), size / sizeof(T)};
}

ring::Bytes map_file(const char* path) noexcept {
  const File file(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
  const long size = file ? syscall(SYS_lseek, file.fd(), 0, SEEK_END) : 0;
  if (size < static_cast<long>(sizeof(Elf64_Ehdr))) return {};
  const void* const start =
      mmap(nullptr, static_cast<std::size_t>(size), PROT_READ, MAP_PRIVATE, file.fd(), 0);
  if (start == MAP_FAILED) return {};
  return {static_cast<const std::byte*>(start), static_cast<std::size_t>(size)};
}

// The first page holds the program headers and the build id, and the loader changes none of it.
bool is_loaded_as(ring::Bytes file, const TracedModule& module) noexcept {
  const auto* const loaded = reinterpret_cast<const char*>(module.start);
  if (std::memcmp(file.data(), loaded, sizeof(Elf64_Ehdr)) != 0 ||
      std::memcmp(loaded, ELFMAG, SELFMAG) != 0) {
    return false;
  }
  if (module.build_id.empty()) return true;
  return memmem(file.data(), std::min<std::size_t>(file.size(), 64 * ring::kKiB),
                module.build_id.data(), module.build_id.size()) != nullptr;
}

const FunctionSymbols* index_symbols(ring::Bytes file) noexcept {
  const auto header = ring::load<Elf64_Ehdr>(file.data());
  const auto sections =
      table_in<Elf64_Shdr>(file, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));
  const Elf64_Shdr* table = nullptr;
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type == SHT_SYMTAB || (section.sh_type == SHT_DYNSYM && table == nullptr)) {
      table = &section;
    }
  }
  if (table == nullptr || table->sh_link >= sections.size()) return nullptr;
  const auto symbols = table_in<Elf64_Sym>(file, table->sh_offset, table->sh_size);
  const auto names =
      table_in<char>(file, sections[table->sh_link].sh_offset, sections[table->sh_link].sh_size);
  const std::size_t count = std::bit_ceil(2 * symbols.size() + 1);
  auto* const index =
      map_private<FunctionSymbols>(sizeof(FunctionSymbols) + count * sizeof(FunctionSymbols::Slot));
  if (index == nullptr) return nullptr;
  *index = {reinterpret_cast<FunctionSymbols::Slot*>(index + 1), count - 1};
  // Global symbols come last, and so win over a local name for the same address.
  for (const Elf64_Sym& symbol : symbols) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_value == 0 ||
        symbol.st_name >= names.size()) {
      continue;
    }
    const char* const name = &names[symbol.st_name];
    index->slot_for(symbol.st_value) = {symbol.st_value,
                                        {name, strnlen(name, names.size() - symbol.st_name)}};
  }
  return index;
}

const FunctionSymbols* read_symbols(const TracedModule& module) noexcept {
  for (const char* const path : {module.name[0] == '\0' ? "/proc/self/exe" : "", module.path}) {
    const ring::Bytes file = path[0] != '\0' ? map_file(path) : ring::Bytes{};
    if (file.empty()) continue;
    if (const auto* const index = is_loaded_as(file, module) ? index_symbols(file) : nullptr) {
      return index;
    }
    munmap(const_cast<std::byte*>(file.data()), file.size());
  }
  return &kNoSymbols;
}

}  // namespace

std::string_view symbol_at(TracedModule& module, std::uintptr_t address) noexcept {
  // Threads that race here each read them, and any of the equal tables will do.
  if (module.symbols.load() == nullptr) module.symbols.store(read_symbols(module));
  const FunctionSymbols* const symbols = module.symbols.load();
  if (symbols->slots == nullptr) return {};
  const std::string_view name = symbols->slot_for(address - module.bias).name;
  // The name of an imported function ends in its version.
  return {name.data(), std::min(name.find('@'), name.size())};
}

}  // namespace lookback::runtime
