// The begins of the open spans that have an id, and so may end on any thread.
//
// It is a hash table with a few places for each key. A thread owns a place while its key is kBusy,
// and nobody waits for that. A span that finds no place is merely never kept as an outlier.
#pragma once

#include "runtime/trail.hpp"

namespace lookback::runtime {

struct OpenIds {
  struct Begin {
    Step step;
    ring::Owner owner;
  };

  // Maps the table at the first call. Null if there is no memory.
  static OpenIds* of(Process& process) noexcept {
    OpenIds* known = process.open_ids.load();
    if (known != nullptr) return known;
    const ring::KeepErrno keep;
    auto* const mine = map_private<OpenIds>();
    if (mine == nullptr || process.open_ids.compare_exchange_strong(known, mine)) return mine;
    munmap(mine, sizeof *mine);
    return known;
  }

  static std::uint64_t key_of(const char* name, std::uint64_t id) noexcept {
    constexpr std::uint64_t kSpread = 0x9E37'79B9'7F4A'7C15;
    std::uint64_t hash = 0;
    for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
    return std::max((hash * kSpread + id) * kSpread, kBusy + 1);
  }

  void add(std::uint64_t key, const Begin& begin) noexcept {
    const std::uint32_t first = first_place_for(key);
    const auto put_over = [&](std::uint32_t at, std::uint64_t old) {
      if (keys[at].load(std::memory_order_relaxed) != old ||
          !keys[at].compare_exchange_strong(old, kBusy)) {
        return false;
      }
      begins[at] = begin;
      since[at].store(begin.step.time, std::memory_order_relaxed);
      keys[at].store(key, std::memory_order_release);
      return true;
    };
    for (const std::uint64_t old : {key, kFree}) {
      for (std::uint32_t at = first; at < first + kWays; ++at) {
        if (put_over(at, old)) return;
      }
    }
    for (std::uint32_t at = first; at < first + kWays; ++at) {
      const std::uint64_t old = keys[at].load();
      if (old != kBusy && begin.step.time - since[at].load() > kLeakedAfter && put_over(at, old))
        return;
    }
  }

  bool remove(std::uint64_t key, Begin& begin) noexcept {
    for (std::uint32_t at = first_place_for(key), end = at + kWays; at < end; ++at) {
      std::uint64_t seen = keys[at].load(std::memory_order_relaxed);
      if (seen != key || !keys[at].compare_exchange_strong(seen, kBusy)) continue;
      begin = begins[at];
      keys[at].store(kFree, std::memory_order_release);
      return true;
    }
    return false;
  }

  [[nodiscard]] bool has(std::uint64_t key) const noexcept {
    const auto* const first = keys + first_place_for(key);
    return key != kFree && std::any_of(first, first + kWays,
                                       [key](const auto& each) { return each.load() == key; });
  }

  static constexpr std::uint64_t kFree = 0;
  static constexpr std::uint64_t kBusy = 1;
  static constexpr std::uint32_t kWays = 8;
  static constexpr int kSetBits = 10;
  static constexpr ring::Nanos kLeakedAfter = std::chrono::minutes(1);

  static std::uint32_t first_place_for(std::uint64_t key) noexcept {
    return static_cast<std::uint32_t>(key >> (64 - kSetBits)) * kWays;
  }

  ring::Word64 keys[kWays << kSetBits];
  std::atomic<ring::Nanos> since[kWays << kSetBits];
  Begin begins[kWays << kSetBits];
};

}  // namespace lookback::runtime
