// Collects a record's contexts, once, before any space is reserved.
#pragma once

#include <span>

#include "ring/decode.hpp"
#include "runtime/draft.hpp"
#include "runtime/scoped_contexts.hpp"
#include "runtime/sites.hpp"

namespace lookback::runtime {

class Contexts {
 public:
  explicit Contexts(const void* frame) noexcept : scoped_(frame) {}

  void gather(Process& process, settings::ContextSet wanted, const void* caller) noexcept;

  [[nodiscard]] std::span<const ring::Values> values() const noexcept { return {values_, count_}; }
  // The same as a ring::Tag::standing has them. Empty unless they hold for the events that follow.
  ring::Bytes standing(Process& process) noexcept;

 private:
  void add(Process& process, Site& site, ring::Bytes bytes) noexcept;
  void add_part(Process& process, Site& site, const Part& part) noexcept;
  void add_modules_of(Process& process, std::span<const std::uint64_t> addresses) noexcept;
  void gather_built_in(Process& process, settings::ContextSet wanted, const void* caller) noexcept;
  void gather_scoped(Process& process) noexcept;
  void gather_from_app(Process& process, unsigned index) noexcept;

  VisibleContexts scoped_;
  std::size_t count_ = 0;
  std::size_t used_ = 0;
  ring::Values values_[ring::kMaxContexts];
  std::byte bytes_[1536];
};

// Tells a new buffer where the application's own contexts go.
void announce_app_contexts(Process& process) noexcept;

}  // namespace lookback::runtime
