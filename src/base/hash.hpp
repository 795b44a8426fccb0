#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace lookback::base {

// Of a few integers or pointers. Every bit of them reaches the low bits, as a table whose size is a
// power of two needs.
template <typename... Words>
std::size_t hash_of(Words... words) {
  std::uint64_t hash = 0;
  const auto mix = [&hash](auto word) {
    if constexpr (std::is_pointer_v<decltype(word)>) {
      hash ^= reinterpret_cast<std::uintptr_t>(word);
    } else {
      hash ^= word;
    }
    hash *= 0x9E37'79B9'7F4A'7C15;
    hash ^= hash >> 32;
  };
  (mix(words), ...);
  return hash;
}

}  // namespace lookback::base
