// Events that a program defines at run time.
#pragma once

#include "ring/type_entry.hpp"
#include "runtime/sites.hpp"

struct lookback_event {
  lookback_v1_site site;
};

namespace lookback::runtime {

// The size of one element of a value of varying length.
constexpr std::uint32_t unit_of(const lookback_v1_type& type) noexcept {
  return type.code == LOOKBACK_TYPE_ARRAY ? ring::scalar_size(type.element) : 1;
}

}  // namespace lookback::runtime
