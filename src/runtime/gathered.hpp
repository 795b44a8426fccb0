// Gives memory to the values that a site can't point at, such as wide text, and has them written.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/draft.hpp"

namespace lookback::runtime {

class GatheredParts {
 public:
  // A value stops a little after `most` bytes, so that whoever cuts it there sees that it is cut.
  GatheredParts(std::span<const Part> parts, std::size_t most) noexcept;
  GatheredParts(const GatheredParts&) = delete;
  GatheredParts& operator=(const GatheredParts&) = delete;
  ~GatheredParts();

  // False if there was no memory.
  explicit operator bool() const noexcept { return memory_ != nullptr; }
  [[nodiscard]] std::span<const Part> parts() const noexcept { return {parts_, count_}; }

 private:
  std::size_t count_;
  std::size_t size_ = 0;
  std::byte* memory_ = small_;
  Part parts_[LOOKBACK_DETAIL_MAX_PARTS];
  std::byte small_[1024];
};

inline bool is_unusual(const Part& part) noexcept {
  return (part.unit & (LOOKBACK_DETAIL_GATHERED | LOOKBACK_DETAIL_AS_TEXT)) != 0;
}

// As write(), for parts that may be gathered or come as text.
bool write_unusual(lookback_v1_site& site, std::span<const Part> parts,
                   const void* caller) noexcept;

}  // namespace lookback::runtime
