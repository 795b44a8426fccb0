#include "preload/addon.hpp"

#include <link.h>
#include <sys/auxv.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

namespace lookback::preload {
namespace {

using detail::addons::ModuleHead;
using ProgramHeaders = std::span<const ElfW(Phdr)>;

const link_map* module_containing(std::uintptr_t address) {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
  // Unlike dladdr, it takes no lock, which a thread that waits for this one might hold.
  dl_find_object found;
  return _dl_find_object(reinterpret_cast<void*>(address), &found) == 0 ? found.dlfo_link_map
                                                                        : nullptr;
#else
  Dl_info info;
  void* map = nullptr;
  dladdr1(reinterpret_cast<void*>(address), &info, &map, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(map);
#endif
}

ProgramHeaders program_headers_of(const link_map& module) {
  if (module.l_name[0] == '\0') {
    return {reinterpret_cast<const ElfW(Phdr)*>(getauxval(AT_PHDR)), getauxval(AT_PHNUM)};
  }
  // A library is linked at 0, so its ELF header is at its bias. One that isn't goes unnamed.
  if (module_containing(module.l_addr) != &module) return {};
  const auto* const header = reinterpret_cast<const ElfW(Ehdr)*>(module.l_addr);
  if (std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return {};
  return {reinterpret_cast<const ElfW(Phdr)*>(module.l_addr + header->e_phoff), header->e_phnum};
}

std::string_view build_id_in(const char* notes, std::size_t size) {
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

// Gives its length, or 0 if it doesn't fit.
std::size_t write_path(const link_map& module, std::span<char> room) {
  const std::string_view name = module.l_name;
  if (name.empty()) {
    const ssize_t size = readlink("/proc/self/exe", room.data(), room.size());
    return size > 0 && static_cast<std::size_t>(size) < room.size() ? static_cast<std::size_t>(size)
                                                                    : 0;
  }
  std::size_t size = 0;
  if (name.front() != '/' && getcwd(room.data(), room.size()) != nullptr) {
    size = std::strlen(room.data());
    room[size++] = '/';
  }
  if (name.size() > room.size() - size) return 0;
  std::memcpy(room.data() + size, name.data(), name.size());
  return size + name.size();
}

}  // namespace

Callers::Callers(const void* return_address)
    : first_(reinterpret_cast<std::uintptr_t>(return_address)) {
  const auto visit = [](_Unwind_Context* context, void* self) {
    int was_interrupted = 0;
    const std::uintptr_t next = _Unwind_GetIPInfo(context, &was_interrupted);
    return static_cast<Callers*>(self)->add_frame(next, was_interrupted != 0) ? _URC_NO_REASON
                                                                              : _URC_NORMAL_STOP;
  };
  _Unwind_Backtrace(visit, this);
  // The outermost frame returns to 0. Any other end is a cut, which a last 0 marks.
  if (count_ != 0 && addresses_[count_ - 1] == 0) {
    --count_;
  } else {
    addresses_[count_++] = 0;
  }
}

bool Callers::add_frame(std::uintptr_t next_instruction, bool was_interrupted) {
  if (count_ == 0 && next_instruction != first_) return true;
  const std::uintptr_t address =
      next_instruction - (next_instruction == 0 || was_interrupted ? 0 : 1);
  addresses_[count_++] = address;
  add_module_of(address);
  return address != 0 && count_ + 1 < kMaxFrames;
}

bool Callers::lists(std::uintptr_t address) const {
  for (std::size_t at = 0; at < modules_size_;) {
    ModuleHead head;
    std::memcpy(&head, modules_ + at, sizeof head);
    if (address >= head.start && address < head.end) return true;
    at += sizeof head + head.build_id_size + head.path_size;
  }
  return false;
}

void Callers::add_module_of(std::uintptr_t address) {
  const link_map* const module = lists(address) ? nullptr : module_containing(address);
  if (module == nullptr) return;
  ModuleHead head{UINT64_MAX, 0, module->l_addr, 0, 0};
  std::string_view build_id;
  for (const ElfW(Phdr) & segment : program_headers_of(*module)) {
    const std::uint64_t start = head.bias + segment.p_vaddr;
    if (segment.p_type == PT_LOAD) {
      head.start = std::min(head.start, start);
      head.end = std::max(head.end, start + segment.p_memsz);
    } else if (segment.p_type == PT_NOTE && build_id.empty()) {
      build_id = build_id_in(reinterpret_cast<const char*>(start), segment.p_memsz);
    }
  }
  const std::size_t path_at = modules_size_ + sizeof head + build_id.size();
  if (head.end == 0 || path_at >= kModulesRoom) return;
  head.build_id_size = static_cast<std::uint32_t>(build_id.size());
  head.path_size =
      static_cast<std::uint32_t>(write_path(*module, std::span(modules_).subspan(path_at)));
  if (head.path_size == 0) return;
  std::memcpy(modules_ + modules_size_, &head, sizeof head);
  std::copy(build_id.begin(), build_id.end(), modules_ + modules_size_ + sizeof head);
  modules_size_ = path_at + head.path_size;
}

bool Event::is_enabled() {
  lookback_event* event = event_.load(std::memory_order_acquire);
  if (event == nullptr) {
    // Threads that race here each define it, and any of the equal definitions will do.
    const lookback_definition definition{
        sizeof definition,     name_, kind_, LOOKBACK_LEVEL_INFO, fields_, field_count_, nullptr,
        detail::addons::kFile, 0};
    if (lookback_define(&definition, &event) != 0) return false;
    event_.store(event, std::memory_order_release);
  }
  return lookback_is_enabled(event) != 0;
}

void Event::emit(std::initializer_list<lookback_value> values) {
  lookback_emit(event_.load(std::memory_order_acquire), values.begin(), values.size());
}

}  // namespace lookback::preload
