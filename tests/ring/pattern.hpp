// What the puppet writes, so that a reader can tell a right record from a wrong one.
#pragma once

#include <cstdint>
#include <string>

namespace lookback::testing {

// Records written from inside another's call carry their thread's number plus this.
inline constexpr std::uint32_t kNested = 100'000;
// Likewise for records written in place.
inline constexpr std::uint32_t kInPlace = 200'000;

// One that is cut is a shorter pattern. Every other one is zeros, as a cleared word is.
inline std::string pattern(std::uint32_t writer, std::uint32_t number, std::size_t size) {
  std::string text(size, '\0');
  for (std::size_t at = 0; number % 2 == 0 && at < size; ++at) {
    text[at] = static_cast<char>('a' + (writer * 7 + number + at) % 26);
  }
  return text;
}

}  // namespace lookback::testing
