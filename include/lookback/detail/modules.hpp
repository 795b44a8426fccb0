// Finds the program or library that an address of this process is in. Not for programs.
#pragma once

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace lookback::detail::modules {

// A module is stored as this, then its build id, then its path.
struct Head {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t bias = 0;  // an address less what it was when the module was linked
  std::uint32_t build_id_size = 0;
  std::uint32_t path_size = 0;
};

struct Module {
  std::uint64_t start = 0;
  std::uint64_t end = 0;  // 0 if there is none
  std::uint64_t bias = 0;
  std::string_view build_id{};
  std::string_view name{};  // as the loader was given it; empty for the program
};

#ifdef DLFO_STRUCT_HAS_EH_DBASE
// From glibc 2.35. Then finding a module is safe in a signal handler.
inline constexpr bool kTakesNoLock = true;

inline const link_map* link_map_at(std::uintptr_t address) noexcept {
  dl_find_object found;
  if (_dl_find_object(reinterpret_cast<void*>(address), &found) != 0) return nullptr;
  return found.dlfo_link_map;
}
#else
inline constexpr bool kTakesNoLock = false;

inline const link_map* link_map_at([[maybe_unused]] std::uintptr_t address) noexcept {
  void* map = nullptr;
#ifdef __GLIBC__
  Dl_info info;
  dladdr1(reinterpret_cast<void*>(address), &info, &map, RTLD_DL_LINKMAP);
#endif
  return static_cast<const link_map*>(map);
}
#endif

inline std::span<const ElfW(Phdr)> program_headers_of(const link_map& map) noexcept {
  if (map.l_name[0] == '\0') {
    return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  // A library is linked at 0, so its ELF header is at its bias. One that isn't goes unnamed.
  if (link_map_at(map.l_addr) != &map) return {};
  const auto* const header = reinterpret_cast<const ElfW(Ehdr)*>(map.l_addr);
  if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
  return {reinterpret_cast<const ElfW(Phdr)*>(map.l_addr + header->e_phoff), header->e_phnum};
}

inline std::string_view build_id_in(const char* notes, std::size_t size) noexcept {
  const auto padded = [](std::size_t length) { return (length + 3) & ~std::size_t{3}; };
  for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= size;) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes + at, sizeof note);
    const std::size_t description = at + sizeof note + padded(note.n_namesz);
    if (description + note.n_descsz > size) break;
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof "GNU" &&
        std::memcmp(notes + at + sizeof note, "GNU", sizeof "GNU") == 0) {
      return {notes + description, note.n_descsz};
    }
    at = description + padded(note.n_descsz);
  }
  return {};
}

inline Module module_at(std::uintptr_t address) noexcept {
  const link_map* const map = link_map_at(address);
  if (map == nullptr) return {};
  Module module{.start = UINT64_MAX, .bias = map->l_addr, .name = map->l_name};
  for (const ElfW(Phdr) & segment : program_headers_of(*map)) {
    const std::uint64_t start = module.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      if (start < module.start) module.start = start;
      if (start + segment.p_memsz > module.end) module.end = start + segment.p_memsz;
    } else if (segment.p_type == PT_NOTE && module.build_id.empty()) {
      module.build_id = build_id_in(reinterpret_cast<const char*>(start), segment.p_memsz);
    }
  }
  return address >= module.start && address < module.end ? module : Module{};
}

}  // namespace lookback::detail::modules
