// Matches shell-style patterns. It needs only libc and is safe in a signal handler.
//
// Patterns come from users and are matched inside call sites, so matching neither allocates nor
// recurses, and every pattern has a meaning. On a mismatch, the matcher goes back to the latest `*`
// and lets it take one more character. Text is read as UTF-8, whatever the locale.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "filter/text.hpp"

namespace lookback::filter {

// The size of the `[...]` that `pattern` starts with, or 0 if it starts with no closed set.
constexpr std::size_t glob_set_size(std::string_view pattern) noexcept {
  if (pattern.empty() || pattern.front() != '[') {
    return 0;
  }
  const bool negated = pattern.size() > 1 && (pattern[1] == '!' || pattern[1] == '^');
  // As in the shell, a `]` that comes first is a member.
  const std::size_t first_member = negated ? 2 : 1;
  for (std::size_t at = first_member; at < pattern.size(); ++at) {
    if (pattern[at] == '\\') {
      ++at;
    } else if (pattern[at] == ']' && at != first_member) {
      return at + 1;
    }
  }
  return 0;
}

namespace detail {

// Takes one UTF-8 character, or one stray byte. Its bytes, read as one big-endian number, sort as
// code points do, so ranges need no decoding.
constexpr std::uint32_t take_character(std::string_view& text) noexcept {
  std::uint32_t packed = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (packed < 0xC0) {
    return packed;
  }
  for (int more = 0; more < 3 && !text.empty(); ++more) {
    const auto byte = static_cast<unsigned char>(text.front());
    if ((byte & 0xC0U) != 0x80) {
      break;
    }
    packed = packed << 8U | byte;
    text.remove_prefix(1);
  }
  return packed;
}

constexpr std::uint32_t take_literal(std::string_view& pattern) noexcept {
  if (pattern.size() > 1) {
    take(pattern, '\\');
  }
  return take_character(pattern);
}

// `members` is what stands between the brackets.
constexpr bool set_contains(std::string_view members, std::uint32_t character) noexcept {
  const bool negated = take(members, '!') || take(members, '^');
  while (!members.empty()) {
    const std::uint32_t low = take_literal(members);
    const std::uint32_t high =
        members.size() > 1 && take(members, '-') ? take_literal(members) : low;
    if (low <= character && character <= high) {
      return !negated;
    }
  }
  return negated;
}

// Takes one element other than `*` from the pattern and one character from the text.
constexpr bool take_match(std::string_view& pattern, std::string_view& text) noexcept {
  const std::uint32_t character = take_character(text);
  if (take(pattern, '?')) {
    return true;
  }
  if (const std::size_t size = glob_set_size(pattern); size != 0) {
    const std::string_view members = slice(pattern, 1, size - 1);
    pattern.remove_prefix(size);
    return set_contains(members, character);
  }
  return take_literal(pattern) == character;
}

}  // namespace detail

// `*` is any run of characters, `?` any one, `[a-z]` one of a set and `[!x]` one outside it. A
// backslash makes the next character stand for itself, as does a `[` that is never closed.
constexpr bool glob_matches(std::string_view pattern, std::string_view text) noexcept {
  // Only the latest `*` is ever retried, because it can match any text that an earlier one could.
  bool seen_star = false;
  std::string_view pattern_after_star;
  std::string_view text_after_star;
  while (!text.empty()) {
    if (take(pattern, '*')) {
      if (pattern.empty()) {
        return true;
      }
      seen_star = true;
      pattern_after_star = pattern;
      text_after_star = text;
    } else if (pattern.empty() || !detail::take_match(pattern, text)) {
      if (!seen_star) {
        return false;
      }
      detail::take_character(text_after_star);
      pattern = pattern_after_star;
      text = text_after_star;
    }
  }
  take_while(pattern, [](char c) { return c == '*'; });
  return pattern.empty();
}

}  // namespace lookback::filter
