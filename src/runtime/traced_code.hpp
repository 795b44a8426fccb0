// The modules and functions whose hooks have run, each with its sites. They are never freed, and
// one that is unloaded is told from whatever takes its place.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "runtime/sites.hpp"

namespace lookback::runtime {

struct FunctionSymbols;

struct TracedModule {
  Site blocks;
  std::uintptr_t start;
  std::uintptr_t short_size;  // of the code whose blocks may be short records: all of it, or 0
  std::uintptr_t bias;
  std::uintptr_t end;
  bool may_unload;
  std::string_view build_id;
  const char* build_id_in_memory;
  const char* name;  // as the loader has it
  const char* path;
  const char* calls_file;
  std::atomic<const FunctionSymbols*> symbols;
  TracedModule* next;
};

struct TracedFunction {
  std::uintptr_t address;
  const TracedModule* unloadable;  // null if its module stays
  TracedFunction* next;
  Site begin;
  Site end;
};

inline constexpr std::size_t kFunctionBuckets = 16384;
[[gnu::visibility("hidden")]] extern std::atomic<TracedFunction*>
    traced_functions[kFunctionBuckets];

inline std::atomic<TracedFunction*>& bucket_of_function(std::uintptr_t address) noexcept {
  return traced_functions[(address >> 4) % kFunctionBuckets];
}

// These describe what is new. Null outside every module, or if nothing can be recorded now.
TracedModule* traced_module_at(std::uintptr_t address) noexcept;
TracedFunction* traced_function_at(std::uintptr_t address) noexcept;

// lookback_v1_write, for a hook.
bool write_from_hook(Site& site, std::span<const lookback_v1_part> parts,
                     std::uintptr_t caller) noexcept;

}  // namespace lookback::runtime
