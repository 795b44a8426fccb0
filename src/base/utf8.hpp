#pragma once

#include <cstddef>
#include <string_view>

namespace lookback::base {

struct Character {
  char32_t code = 0;
  std::size_t size = 0;  // in bytes; 0 if they are not valid UTF-8
};

// The first character of `text`, which is not empty. Overlong forms and surrogates are invalid.
inline Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {lead, 1};
  if (lead < 0xC2 || lead > 0xF4) return {};

  std::size_t size = 2;
  char32_t least = 0x80;
  if (lead >= 0xF0) {
    size = 4;
    least = 0x10000;
  } else if (lead >= 0xE0) {
    size = 3;
    least = 0x800;
  }
  if (text.size() < size) return {};

  char32_t code = lead & (0x7FU >> size);
  for (std::size_t i = 1; i < size; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if ((byte & 0xC0U) != 0x80) return {};
    code = code << 6 | (byte & 0x3FU);
  }
  if (code < least || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return {};
  return {code, size};
}

}  // namespace lookback::base
