// Finds the allocations and releases that `record --alloc` can't see, so that it can say so.
//
// A program that defines malloc itself comes before any preloaded library. And an allocator has
// functions of its own, such as jemalloc's mallocx. The add-on must not define those, since
// programs test for them to learn which allocator they have. It looks for modules that import them
// instead: at the start, and at the exit for the modules that were loaded since.
#include <link.h>

#include <algorithm>
#include <array>
#include <string_view>

#include "preload/alloc.hpp"

namespace lookback::preload {
namespace {

constexpr lookback_field kBypassFields[] = {field("function", LOOKBACK_TYPE_TEXT),
                                            field("module", LOOKBACK_TYPE_TEXT),
                                            field("defines", LOOKBACK_TYPE_BOOL)};
constinit Event bypassed(detail::addons::kAllocBypass, LOOKBACK_KIND_EVENT, kBypassFields);

void report(std::string_view function, const void* in_module, bool defines) {
  if (!bypassed.is_enabled()) return;
  std::array<char, 1024> path;
  const std::size_t size =
      write_path(detail::modules::module_at(reinterpret_cast<std::uintptr_t>(in_module)), path);
  bypassed.emit({{function.data(), function.size()}, {path.data(), size}, value_of(defines)});
}

const void* module_of(const void* address) {
  return detail::modules::link_map_at(reinterpret_cast<std::uintptr_t>(address));
}

bool is_private_entrance(std::string_view name) {
  // starts_with() would need the C++ library in a build without optimisation.
  const auto begins = [&](std::string_view part) { return name.rfind(part, 0) == 0; };
  const auto has = [&](std::string_view part) { return name.find(part) != std::string_view::npos; };
  for (const std::string_view whole :
       {"mallocx", "rallocx", "xallocx", "dallocx", "sdallocx", "cfree", "free_sized",
        "free_aligned_sized", "reallocf", "__libc_malloc", "__libc_calloc", "__libc_realloc",
        "__libc_memalign", "__libc_free"}) {
    if (name == whole) return true;
  }
  const bool has_prefix = begins("je_") || begins("tc_") || begins("mi_") || begins("scalable_");
  const bool only_asks = name.ends_with("_size") || has("stats") || has("nallocx") || has("_mode");
  return has_prefix && !only_asks &&
         (has("alloc") || has("free") || has("_new") || has("_delete") || has("memalign"));
}

struct Import {
  const void* in_module;
  std::array<char, 48> name;  // a copy, because the module may be unloaded meanwhile
  bool is_weak;
};

// One import for each module is enough to tell the user.
struct Imports {
  std::array<Import, 16> found;
  std::size_t count;
  std::size_t reported;
};

Imports imports;

// The symbols that a module may import. With a GNU hash table, they come before the hashed ones.
std::span<const ElfW(Sym)> symbols_of(const dl_phdr_info& module, const char*& names) {
  const ElfW(Sym)* symbols = nullptr;
  std::size_t count = 0;
  for (const ElfW(Phdr) & segment : std::span(module.dlpi_phdr, module.dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(module.dlpi_addr + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      // The loader has added the module's address, unless the section is read-only.
      const ElfW(Addr) stored = entry->d_un.d_ptr;
      const ElfW(Addr) address = stored < module.dlpi_addr ? stored + module.dlpi_addr : stored;
      if (entry->d_tag == DT_SYMTAB) symbols = reinterpret_cast<const ElfW(Sym)*>(address);
      if (entry->d_tag == DT_STRTAB) names = reinterpret_cast<const char*>(address);
      if (entry->d_tag == DT_HASH || entry->d_tag == DT_GNU_HASH) {
        count = std::max<std::size_t>(count, reinterpret_cast<const std::uint32_t*>(address)[1]);
      }
    }
  }
  if (symbols == nullptr || names == nullptr) return {};
  return {symbols, count};
}

int note_imports(dl_phdr_info* module, std::size_t /*size*/, void* /*unused*/) {
  const char* names = nullptr;
  const std::span<const ElfW(Sym)> symbols = symbols_of(*module, names);
  const auto is_noted = [&](const Import& import) { return import.in_module == symbols.data(); };
  if (std::ranges::any_of(std::span(imports.found).first(imports.count), is_noted)) return 0;
  for (const ElfW(Sym) & symbol : symbols) {
    if (symbol.st_shndx != SHN_UNDEF) continue;
    const std::string_view name = names + symbol.st_name;
    if (!is_private_entrance(name) || name.size() >= sizeof(Import::name)) continue;
    if (imports.count == imports.found.size()) return 1;
    Import& import = imports.found[imports.count++];
    import.in_module = symbols.data();
    import.is_weak = ELF64_ST_BIND(symbol.st_info) == STB_WEAK;
    std::copy(name.begin(), name.end(), import.name.begin());
    break;
  }
  return 0;
}

[[gnu::destructor]] void report_imports() {
  const Inside inside;
  const void* const allocator = module_of(dlsym(RTLD_NEXT, "malloc"));
  dl_iterate_phdr(note_imports, nullptr);
  // dlsym takes a lock that must not be taken inside dl_iterate_phdr.
  for (; imports.reported < imports.count; ++imports.reported) {
    const Import& import = imports.found[imports.reported];
    if (import.is_weak && dlsym(RTLD_DEFAULT, import.name.data()) == nullptr) {
      dlerror();
    } else if (module_of(import.in_module) != allocator) {  // What that calls is behind malloc.
      report(import.name.data(), import.in_module, /*defines=*/false);
    }
  }
}

[[gnu::constructor]] void report_at_start() {
  const Inside inside;
  if (const void* const first = dlsym(RTLD_DEFAULT, "malloc"); is_defined_in_front(first)) {
    report("malloc", first, /*defines=*/true);
  } else if (const void* const its = dlsym(RTLD_DEFAULT, "_Znwm"); is_defined_in_front(its)) {
    report("operator new", its, /*defines=*/true);
  }
  report_imports();
}

}  // namespace

bool is_defined_in_front(const void* function) {
  if (function == nullptr || is_own_code(reinterpret_cast<std::uintptr_t>(function))) return false;
  // A program with fixed addresses has a stub for a function whose address it takes.
  Dl_info module;
  void* symbol = nullptr;
  return dladdr1(function, &module, &symbol, RTLD_DL_SYMENT) != 0 && symbol != nullptr &&
         static_cast<const ElfW(Sym)*>(symbol)->st_shndx != SHN_UNDEF;
}

}  // namespace lookback::preload
