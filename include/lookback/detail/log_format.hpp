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

// Hands out a format's arguments by position or in turn.
struct FormatArguments {
  // Moves past the position, if there is one.
  constexpr std::size_t take(const char*& at) {
    std::size_t index = is_digit(*at) ? 0 : automatic++;
    for (; is_digit(*at); ++at) index = index * 10 + static_cast<std::size_t>(*at - '0');
    if (index >= needed) needed = index + 1;
    return index;
  }

  // A width or a precision: digits, or a placeholder for an integer. Returns where it ends.
  constexpr const char* skip_number(const char* at) {
    if (*at != '{') {
      while (is_digit(*at)) ++at;
      return at;
    }
    const char* end = at + 1;
    const std::size_t index = take(end);
    const bool suits = index >= count || (types[index].code >= LOOKBACK_TYPE_U8 &&
                                          types[index].code <= LOOKBACK_TYPE_I64);
    return *end == '}' && suits ? end + 1 : at;
  }

  const lookback_v1_type* types;
  std::size_t count;
  std::size_t automatic = 0;
  std::size_t needed = 0;
};

// [[fill]align][sign][#][0][width][.precision][presentation]. Returns where it ends.
constexpr const char* skip_specification(const char* at, const lookback_v1_type& type,
                                         FormatArguments& arguments) {
  const unsigned code = type.code == LOOKBACK_TYPE_ARRAY ? type.element : type.code;
  const bool real = code == LOOKBACK_TYPE_F32 || code == LOOKBACK_TYPE_F64;
  if (*at != '\0' && *at != '}' && *at != '{') {
    const char* after_fill = at + 1;
    while ((static_cast<unsigned char>(*after_fill) & 0xC0U) == 0x80U) ++after_fill;
    if (is_one_of(*after_fill, "<>^")) {
      at = after_fill + 1;
    } else if (is_one_of(*at, "<>^")) {
      ++at;
    }
  }
  // Programs may format wide text as a pointer or as numbers, and must still compile.
  const bool is_wide = (type.flags & LOOKBACK_DETAIL_WIDE) != 0;
  if (code <= LOOKBACK_TYPE_POINTER || is_wide) {
    if (is_one_of(*at, "+- ")) ++at;
    if (*at == '#') ++at;
  }
  if (*at == '0') ++at;
  at = arguments.skip_number(at);
  if (*at == '.' && (is_digit(at[1]) || at[1] == '{') && (real || code == LOOKBACK_TYPE_TEXT)) {
    at = arguments.skip_number(at + 1);
  }
  return is_one_of(*at, is_wide ? "spbBcdoxX" : presentations_of(code)) ? at + 1 : at;
}

constexpr FormatFault check_format(const char* at, const lookback_v1_type* types,
                                   std::size_t count) {
  FormatArguments arguments{types, count};
  for (; *at != '\0'; ++at) {
    if (*at != '{' && *at != '}') continue;
    if (at[1] == *at) {
      ++at;
      continue;
    }
    if (*at++ == '}') return FormatFault::braces;
    const std::size_t index = arguments.take(at);
    if (*at != ':' && *at != '}') return FormatFault::braces;
    if (*at == ':' && index < count) at = skip_specification(at + 1, types[index], arguments);
    if (arguments.needed > count) return FormatFault::too_few_arguments;
    if (*at != '}') return *at == '\0' ? FormatFault::braces : FormatFault::specification;
  }
  return arguments.needed < count ? FormatFault::too_many_arguments : FormatFault::none;
}

}  // namespace lookback::detail
