#include "profile/unwind_rules.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/auxv.h>

#include <bit>

#include "profile/call_frames.hpp"
#include "profile/library.hpp"

namespace lookback::profile {
namespace {

// `check` is the address mixed with the rule and with the cache's generation. So two threads that
// write an entry at once leave a miss, and not a wrong rule.
struct CachedRule {
  ring::Word64 check;
  ring::Word64 rule;
};

constexpr int kCacheBits = 12;
constexpr std::uint64_t kSpread = 0x9E37'79B9'7F4A'7C15;
constinit CachedRule cache[1 << kCacheBits]{};
constinit ring::Word64 generation{kSpread};

struct KnownModule {
  ring::Word64 start;
  std::atomic<ring::EntryOffset> entry;
};

// Modules past the last number share it, and are looked up each time.
constexpr std::uint8_t kOtherModule = UINT8_MAX;
constinit KnownModule known_modules[kOtherModule]{};

struct LoadedObject {
  std::uint64_t start = 0;
  const void* tables = nullptr;
};

LoadedObject object_at([[maybe_unused]] std::uint64_t address) noexcept {
#ifdef DLFO_STRUCT_HAS_EH_DBASE
  if (dl_find_object found; _dl_find_object(reinterpret_cast<void*>(address), &found) == 0)
    return {reinterpret_cast<std::uintptr_t>(found.dlfo_map_start), found.dlfo_eh_frame};
#endif
  return {};
}

std::uint8_t number_of_module(std::uint64_t start) noexcept {
  for (std::uint8_t number = 1; number < kOtherModule; ++number) {
    std::uint64_t known = known_modules[number].start.load();
    if (known == 0 && known_modules[number].start.compare_exchange_strong(known, start))
      return number;
    if (known == start) return number;
  }
  return kOtherModule;
}

// The kernel's own trampoline on aarch64 has no tables. It is `mov x8, #139; svc #0`.
bool is_signal_return([[maybe_unused]] std::uint64_t address,
                      [[maybe_unused]] const LoadedObject& object) noexcept {
#if defined(__aarch64__)
  return object.start == getauxval(AT_SYSINFO_EHDR) && (address + 1) % 4 == 0 &&
         *reinterpret_cast<const std::uint32_t*>(address + 1) == 0xD280'1168;
#else
  return false;
#endif
}

[[gnu::noinline]] Rule look_up_rule(std::uint64_t address) noexcept {
  const LoadedObject object = object_at(address);
  if (object.start == 0) return {};
  Rule rule = find_rule(object.tables, address).rule;
  if (is_signal_return(address, object)) rule.cfa = Rule::Cfa::signal;
  rule.module = number_of_module(object.start);
  return rule;
}

}  // namespace

Rule rule_at(std::uint64_t address) noexcept {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  CachedRule& cached = cache[address * kSpread >> (64 - kCacheBits)];
  const std::uint64_t key = address ^ generation.load(kRelaxed);
  std::uint64_t bits = cached.rule.load(kRelaxed);
  if (cached.check.load(kRelaxed) != (key ^ bits * kSpread)) [[unlikely]] {
    bits = std::bit_cast<std::uint64_t>(look_up_rule(address));
    // Where no module is now, one may be loaded later.
    if (bits == 0) return {};
    cached.rule.store(bits, kRelaxed);
    cached.check.store(key ^ bits * kSpread, kRelaxed);
  }
  return std::bit_cast<Rule>(bits);
}

std::uint64_t function_at(std::uint64_t address) noexcept {
  return find_rule(object_at(address).tables, address).function;
}

ring::EntryOffset module_numbered(std::uint8_t number, std::uint64_t address) noexcept {
  if (number == kOtherModule) return host().module_at(address);
  std::atomic<ring::EntryOffset>& known = known_modules[number].entry;
  if (known.load(std::memory_order_relaxed) == ring::EntryOffset::none)
    known.store(host().module_at(address), std::memory_order_relaxed);
  return known.load(std::memory_order_relaxed);
}

ring::EntryOffset module_of_variable(std::uint64_t address) noexcept {
  const std::uint64_t start = object_at(address).start;
  return start != 0 ? module_numbered(number_of_module(start), address) : ring::EntryOffset::none;
}

void forget_rules() noexcept {
  for (KnownModule& module : known_modules) {
    if (module.start.load() == 0 && &module != known_modules) break;
    module.start.store(0);
    module.entry.store(ring::EntryOffset::none);
  }
  generation.fetch_add(kSpread);
}

}  // namespace lookback::profile
