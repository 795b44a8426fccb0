#include "preload/addon.hpp"

#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <cstring>
#include <span>
#include <string_view>

// The linker defines this at the add-on's first byte. Its _DYNAMIC comes after all its code.
extern "C" [[gnu::visibility("hidden")]] const char own_start[] asm("__ehdr_start");

namespace lookback::preload {
namespace {

using ModuleHead = detail::modules::Head;

// Gives its length, or 0 if it doesn't fit.
std::size_t ask_for_path(std::string_view name, std::span<char> room) {
  if (name.empty()) {
    const ssize_t size = readlink("/proc/self/exe", room.data(), room.size());
    return size > 0 && static_cast<std::size_t>(size) < room.size() ? static_cast<std::size_t>(size)
                                                                    : 0;
  }
  std::size_t size = 0;
  if (getcwd(room.data(), room.size()) != nullptr) {
    size = std::strlen(room.data());
    room[size++] = '/';
  }
  if (name.size() > room.size() - size) return 0;
  std::memcpy(room.data() + size, name.data(), name.size());
  return size + name.size();
}

// The loader has no whole path for the program, or for a library that was opened by a relative one.
// Asking the kernel costs as much as the rest of a record, so the answers are kept. Each entry is
// written once and then published, which needs no lock.
class KnownPaths {
 public:
  // Empty if it is not known.
  [[nodiscard]] std::string_view find(const detail::modules::Module& module) const {
    for (const Entry& entry : entries_) {
      if (entry.start.load(std::memory_order_acquire) != module.start) continue;
      const std::string_view path(entry.path, entry.size);
      if (path.ends_with(module.name)) return path;
    }
    return {};
  }

  void add(const detail::modules::Module& module, std::string_view path) {
    if (path.size() > sizeof(Entry::path) || taken_.load() >= kCount) return;
    const std::size_t index = taken_.fetch_add(1);
    if (index >= kCount) return;
    Entry& entry = entries_[index];
    entry.size = path.size();
    std::copy(path.begin(), path.end(), entry.path);
    entry.start.store(module.start, std::memory_order_release);
  }

 private:
  static constexpr std::size_t kCount = 32;

  struct Entry {
    std::atomic<std::uint64_t> start{0};
    std::size_t size = 0;
    char path[1008]{};
  };

  std::atomic<std::size_t> taken_{0};
  Entry entries_[kCount]{};
};

constinit KnownPaths known_paths;

}  // namespace

bool is_own_code(std::uintptr_t address) {
  return address >= reinterpret_cast<std::uintptr_t>(own_start) &&
         address < reinterpret_cast<std::uintptr_t>(_DYNAMIC);
}

std::size_t write_path(const detail::modules::Module& module, std::span<char> room) {
  const std::string_view path = module.name.find('/') == 0 ? module.name : known_paths.find(module);
  if (path.empty()) {
    const std::size_t size = ask_for_path(module.name, room);
    if (size != 0) known_paths.add(module, {room.data(), size});
    return size;
  }
  if (path.size() > room.size()) return 0;
  std::copy(path.begin(), path.end(), room.begin());
  return path.size();
}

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
  has_reached_first_ = has_reached_first_ || next_instruction == first_;
  // The add-on's frames also stand further out, where its `new` has led to its `malloc`.
  if (!has_reached_first_ || is_own_code(next_instruction)) return true;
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
  if (lists(address)) return;
  const detail::modules::Module module = detail::modules::module_at(address);
  const std::string_view build_id = module.build_id;
  const std::size_t path_at = modules_size_ + sizeof(ModuleHead) + build_id.size();
  if (module.end == 0 || path_at >= kModulesRoom) return;
  const ModuleHead head{
      module.start, module.end, module.bias, static_cast<std::uint32_t>(build_id.size()),
      static_cast<std::uint32_t>(write_path(module, std::span(modules_).subspan(path_at)))};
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
