// Checks a log's format against its arguments, at compile time.
#pragma once

#include <cstddef>

#include <lookback/detail/contract.h>

namespace lookback::detail {

enum class FormatFault { none, braces, too_few_arguments, too_many_arguments, specification };

constexpr bool is_one_of(char letter, const char* letters) {
  for (; *letters != '\0'; ++letters) {
    if (*letters == letter) return true;
  }
  return false;
}

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

constexpr const char* presentations_of(unsigned code) {
  if (code == LOOKBACK_TYPE_BOOL) return "sbBdoxX";
  if (code <= LOOKBACK_TYPE_I64) return "bBcdoxX";
  if (code <= LOOKBACK_TYPE_F64) return "aAeEfFgG";
  if (code == LOOKBACK_TYPE_POINTER) return "pxX";
  return code == LOOKBACK_TYPE_TEXT ? "s" : "";
}

// [[fill]align][sign][#][0][width][.precision][presentation]. Returns where it ends.
constexpr const char* skip_specification(const char* at, const lookback_v1_type& type) {
  const unsigned code = type.code == LOOKBACK_TYPE_ARRAY ? type.element : type.code;
  const bool real = code == LOOKBACK_TYPE_F32 || code == LOOKBACK_TYPE_F64;
  if (*at != '\0' && *at != '}') {
    const char* after_fill = at + 1;
    while ((static_cast<unsigned char>(*after_fill) & 0xC0U) == 0x80U) ++after_fill;
    if (is_one_of(*after_fill, "<>^")) {
      at = after_fill + 1;
    } else if (is_one_of(*at, "<>^")) {
      ++at;
    }
  }
  if (code <= LOOKBACK_TYPE_POINTER) {
    if (is_one_of(*at, "+- ")) ++at;
    if (*at == '#') ++at;
  }
  while (is_digit(*at)) ++at;
  if (*at == '.' && is_digit(at[1]) && (real || code == LOOKBACK_TYPE_TEXT)) {
    ++at;
    while (is_digit(*at)) ++at;
  }
  return is_one_of(*at, presentations_of(code)) ? at + 1 : at;
}

constexpr FormatFault check_format(const char* at, const lookback_v1_type* types,
                                   std::size_t count) {
  std::size_t automatic = 0;
  std::size_t needed = 0;
  for (; *at != '\0'; ++at) {
    if (*at != '{' && *at != '}') continue;
    if (at[1] == *at) {
      ++at;
      continue;
    }
    if (*at++ == '}') return FormatFault::braces;
    std::size_t index = is_digit(*at) ? 0 : automatic++;
    for (; is_digit(*at); ++at) index = index * 10 + static_cast<std::size_t>(*at - '0');
    if (*at != ':' && *at != '}') return FormatFault::braces;
    if (index >= count) return FormatFault::too_few_arguments;
    if (index >= needed) needed = index + 1;
    if (*at == ':') at = skip_specification(at + 1, types[index]);
    if (*at != '}') return *at == '\0' ? FormatFault::braces : FormatFault::specification;
  }
  return needed < count ? FormatFault::too_many_arguments : FormatFault::none;
}

}  // namespace lookback::detail
