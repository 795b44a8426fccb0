// Describes call sites in the catalog, and gives each its switch.
#pragma once

#include <cstdint>

#include "runtime/process.hpp"
#include "settings/switches.hpp"

namespace lookback::runtime {

using Site = lookback_v1_site;

// Null if the catalog is full.
ring::Entry* describe(Process& process, const Site& site) noexcept;

// Points the site at its switch, and returns that.
const std::uint32_t* bind_site(Process& process, Site& site) noexcept;

// Without std::optional, which GCC builds on the stack and then stalls on loading.
struct BoundSite {
  // False if the catalog had no room for it.
  [[nodiscard]] bool has_type() const noexcept { return id < ring::kMaxTypes; }
  [[nodiscard]] ring::TypeId type() const noexcept { return static_cast<ring::TypeId>(id); }

  std::size_t id;
  settings::Switch state;
};

// Past the last id unless `word` is one of the process's switches.
inline std::size_t type_id_of(const Process& process, const std::uint32_t* word) noexcept {
  return (reinterpret_cast<std::uintptr_t>(word) -
          reinterpret_cast<std::uintptr_t>(process.switches)) /
         sizeof *word;
}

inline BoundSite look_up(Process& process, Site& site) noexcept {
  const std::uint32_t* word = __atomic_load_n(&site.word, __ATOMIC_ACQUIRE);
  if (type_id_of(process, word) >= ring::kMaxTypes) [[unlikely]]
    word = bind_site(process, site);
  return {type_id_of(process, word), {__atomic_load_n(word, __ATOMIC_ACQUIRE)}};
}

// The text that follows `text` in a site's run of NUL-ended texts.
inline const char* next_text(const char* text) noexcept { return text + std::strlen(text) + 1; }

}  // namespace lookback::runtime
