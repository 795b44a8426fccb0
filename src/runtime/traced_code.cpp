#include "runtime/traced_code.hpp"

#include <lookback/detail/code.hpp>
#include <lookback/detail/modules.hpp>

#include "ring/sanitizer.hpp"
#include "runtime/code_modules.hpp"
#include "runtime/function_symbols.hpp"
#include "runtime/printf_format.hpp"
#include "runtime/short_name.hpp"
#include "runtime/system.hpp"
#include "runtime/thread.hpp"

namespace lookback::runtime {

std::atomic<TracedFunction*> traced_functions[kFunctionBuckets];

namespace {

namespace code = lookback::detail::code;
namespace loaded = lookback::detail::modules;

constexpr lookback_v1_type kOffsetType{
    LOOKBACK_TYPE_U32, 0, LOOKBACK_DETAIL_HEX, 0, nullptr, nullptr, nullptr, nullptr};
constexpr lookback_v1_type kDepthType = plain_type(LOOKBACK_TYPE_U32);
constexpr std::uint32_t kNeverTraced = LOOKBACK_DETAIL_OFF;

std::atomic<TracedModule*> traced_modules;

// The program may have instrumented its own mmap, or an inline function that the library shares.
struct HookNesting {
  bool is_describing;
  std::uint8_t writes;
};
LOOKBACK_DETAIL_FIXED_OFFSET constinit thread_local HookNesting hook_nesting{};

// Memory that is handed out for good.
class Arena {
 public:
  void* take(std::size_t size) noexcept {
    size = ring::round_up(size, alignof(std::max_align_t));
    for (Chunk* chunk = current_.load();;) {
      if (chunk != nullptr) {
        const std::size_t start = chunk->used.fetch_add(size);
        if (start + size <= sizeof chunk->bytes) return chunk->bytes + start;
      }
      auto* const fresh = map_private<Chunk>();
      if (fresh == nullptr) return nullptr;
      if (current_.compare_exchange_strong(chunk, fresh)) {
        chunk = fresh;
      } else {
        munmap(fresh, sizeof *fresh);
      }
    }
  }

  // The parts and a NUL. Null if there is no memory.
  const char* join(std::initializer_list<std::string_view> parts) noexcept {
    std::size_t size = 1;
    for (const std::string_view part : parts) size += part.size();
    auto* const text = static_cast<char*>(take(size));
    char* out = text;
    for (const std::string_view part : parts) {
      if (text != nullptr) out = std::copy(part.begin(), part.end(), out);
    }
    return text;
  }

 private:
  struct Chunk {
    std::atomic<std::size_t> used;
    alignas(std::max_align_t) std::byte bytes[256 * ring::kKiB - 64];
  };

  std::atomic<Chunk*> current_;
};

constinit Arena code_arena;

// No handler runs meanwhile, so a hook that finds this in progress was called by it.
class Describing {
 public:
  [[nodiscard]] static bool is_allowed() noexcept {
    return !hook_nesting.is_describing && !this_thread().is_setting_up;
  }

 private:
  ring::Uninstrumented unwatched_;
  ring::KeepErrno keep_;
  SignalsBlocked blocked_;
  Raised raised_{hook_nesting.is_describing};
};

// The loader lists itself after the program and the libraries that the program names.
bool is_loaded_for_good(const link_map* module) noexcept {
  const link_map* earlier = loaded::link_map_at(getauxval(AT_BASE));
  while (earlier != nullptr && earlier != module) earlier = earlier->l_prev;
  return earlier != nullptr || module->l_name[0] == '\0';
}

bool is_still_at(const TracedModule& module, std::uintptr_t address) noexcept {
  const link_map* const map = loaded::link_map_at(address);
  // At the same bias, the page of the old build id is the first of whatever is there now.
  return map != nullptr && map->l_addr == module.bias &&
         std::strcmp(map->l_name, module.name) == 0 &&
         (module.build_id.empty() || std::memcmp(module.build_id_in_memory, module.build_id.data(),
                                                 module.build_id.size()) == 0);
}

const char* absolute_path_of(const loaded::Module& module) noexcept {
  const std::string_view path = path_of(module);
  const Scratch<char> here(sizeof(Path));
  const bool is_relative =
      !path.starts_with('/') && here && syscall(SYS_getcwd, here.get(), sizeof(Path)) > 0;
  return code_arena.join({is_relative ? here.get() : "", is_relative ? "/" : "", path});
}

std::string_view base_name_of(const char* path) noexcept {
  const char* const slash = std::strrchr(path, '/');
  return slash != nullptr ? slash + 1 : path;
}

Site site_of(const char* text, const char* file, std::uint8_t kind,
             const lookback_v1_type* type) noexcept {
  return {&lookback_detail_unset, text, file, type, 0, kind, LOOKBACK_LEVEL_DEBUG, type != nullptr};
}

template <class Node>
Node* publish(std::atomic<Node*>& list, Node* node) noexcept {
  node->next = list.load();
  while (!list.compare_exchange_weak(node->next, node)) {
  }
  return node;
}

constexpr std::string_view kNul{"\0", 1};

TracedModule* describe_module_at(std::uintptr_t address) noexcept {
  const loaded::Module found = loaded::module_at(address);
  if (found.end == 0) return nullptr;
  note_program_path();
  const char* const path = absolute_path_of(found);
  auto* const module = static_cast<TracedModule*>(code_arena.take(sizeof(TracedModule)));
  if (path == nullptr || module == nullptr) return nullptr;
  Text<160> identity;
  identity.add_number(found.bias, 16).add(' ');
  for (const char byte : found.build_id)
    identity.add_number(static_cast<unsigned char>(byte), 16, 2);
  const char* const text =
      code_arena.join({code::kBranchName, kNul, identity.view(), " ", path, kNul, "at"});
  const char* const file = code_arena.join({code::kBlocksFolder, base_name_of(path)});
  const char* const build_id = code_arena.join({found.build_id});
  module->name = code_arena.join({found.name});
  module->calls_file = code_arena.join({code::kCallsFolder, base_name_of(path)});
  for (const char* const kept : {text, file, build_id, module->name, module->calls_file}) {
    if (kept == nullptr) return nullptr;
  }
  module->blocks = site_of(text, file, LOOKBACK_KIND_EVENT, &kOffsetType);
  module->start = found.start;
  module->end = found.end;
  module->bias = found.bias;
  module->may_unload = !is_loaded_for_good(loaded::link_map_at(address));
  if (!module->may_unload && found.end - found.bias <= ring::ShortRecord::kValues) {
    module->short_size = found.end - found.start;
  }
  module->build_id = {build_id, found.build_id.size()};
  module->build_id_in_memory = found.build_id.data();
  module->path = path;
  return publish(traced_modules, module);
}

TracedModule* known_module_at(std::uintptr_t address) noexcept {
  TracedModule* module = traced_modules.load(std::memory_order_acquire);
  while (module != nullptr && (address < module->start || address >= module->end ||
                               (module->may_unload && !is_still_at(*module, address)))) {
    module = module->next;
  }
  return module;
}

FunctionName name_of_function(TracedModule* module, std::uintptr_t address) noexcept {
  const std::string_view symbol = module != nullptr ? symbol_at(*module, address) : "";
  FunctionName name = short_name(symbol);
  if (!name.empty()) return name;
  if (module != nullptr) name.add(base_name_of(module->path)).add('+');
  name.add("0x").add_number(address - (module != nullptr ? module->bias : 0), 16);
  return name;
}

TracedFunction* describe_function_at(std::uintptr_t address) noexcept {
  auto* const function = static_cast<TracedFunction*>(code_arena.take(sizeof(TracedFunction)));
  if (function == nullptr) return nullptr;
  function->address = address;
  function->begin.word = &kNeverTraced;
  if (current_process() == nullptr) return publish(bucket_of_function(address), function);

  TracedModule* module = known_module_at(address);
  if (module == nullptr) module = describe_module_at(address);
  if (module != nullptr && module->may_unload) function->unloadable = module;
  const FunctionName name = name_of_function(module, address);
  // What the macros of a call site expand to is no part of the program.
  if (!name.view().starts_with("lookback::detail::")) {
    const char* const text = code_arena.join({name.view(), kNul, kNul, "depth"});
    const char* const file = module != nullptr ? module->calls_file : "lookback.calls/unknown";
    if (text == nullptr) return nullptr;
    function->begin = site_of(text, file, LOOKBACK_DETAIL_SPAN_BEGIN, &kDepthType);
    function->end = site_of(text, file, LOOKBACK_DETAIL_SPAN_END, nullptr);
  }
  return publish(bucket_of_function(address), function);
}

}  // namespace

TracedModule* traced_module_at(std::uintptr_t address) noexcept {
  if (TracedModule* const module = known_module_at(address)) return module;
  if (!Describing::is_allowed() || loaded::link_map_at(address) == nullptr) return nullptr;
  [[maybe_unused]] const Describing describing;
  return describe_module_at(address);
}

TracedFunction* traced_function_at(std::uintptr_t address) noexcept {
  for (TracedFunction* function = bucket_of_function(address).load(std::memory_order_acquire);
       function != nullptr; function = function->next) {
    if (function->address == address &&
        (function->unloadable == nullptr || is_still_at(*function->unloadable, address))) {
      return function;
    }
  }
  if (!Describing::is_allowed()) return nullptr;
  [[maybe_unused]] const Describing describing;
  return describe_function_at(address);
}

bool write_from_hook(Site& site, std::span<const lookback_v1_part> parts,
                     std::uintptr_t caller) noexcept {
  // A signal handler may interrupt a write. Deeper than that, the library is calling itself.
  if (hook_nesting.writes >= 2 || !Describing::is_allowed()) return false;
  // So is an unoptimised one that got the program's instrumented copy of an inline function.
  if ((hook_nesting.writes != 0 || this_thread().depth != 0) &&
      site.kind == LOOKBACK_DETAIL_SPAN_BEGIN && std::strncmp(site.text, "std::", 5) == 0) {
    return false;
  }
  const std::uint8_t before = hook_nesting.writes++;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  const bool is_written =
      lookback_detail_is_on(&site) != 0 &&
      lookback_v1_write(&site, parts.data(), parts.size(), reinterpret_cast<void*>(caller)) != 0;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  hook_nesting.writes = before;
  return is_written;
}

}  // namespace lookback::runtime
