// Events that a program defines at run time.
#pragma once

#include "ring/type_entry.hpp"
#include "runtime/sites.hpp"

struct lookback_event {
  lookback_v1_site site;
  lookback_v1_site end;  // of LOOKBACK_KIND_SPAN
  // For the inline path: the size of each value, or one of these. A span's id is the first.
  enum : std::uint8_t { kRunOfBytes = 0, kArray = 0xFF };
  std::uint8_t sizes[LOOKBACK_MAX_FIELDS + 1];
  std::uint8_t value_count;
  std::uint16_t fixed;  // the bytes of a record's values, without the runs' contents
};

namespace lookback::runtime {

// The size of one element of a value of varying length.
constexpr std::uint32_t unit_of(const lookback_v1_type& type) noexcept {
  return type.code == LOOKBACK_TYPE_ARRAY ? ring::scalar_size(type.element) : 1;
}

}  // namespace lookback::runtime
