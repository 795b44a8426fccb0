// Text helpers that need neither a locale nor libstdc++, whose substr() refers to a throw helper.
#pragma once

#include <cstddef>
#include <string_view>

namespace lookback::filter {

constexpr bool is_digit(char c) noexcept { return c >= '0' && c <= '9'; }
constexpr bool is_space(char c) noexcept { return c == ' ' || (c >= '\t' && c <= '\r'); }
constexpr char to_lower(char c) noexcept {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
}
constexpr bool is_letter(char c) noexcept { return to_lower(c) >= 'a' && to_lower(c) <= 'z'; }

// Requires begin <= end <= text.size().
constexpr std::string_view slice(std::string_view text, std::size_t begin,
                                 std::size_t end) noexcept {
  return {text.data() + begin, end - begin};
}

constexpr bool starts_with(std::string_view text, std::string_view start) noexcept {
  return text.size() >= start.size() && slice(text, 0, start.size()) == start;
}

constexpr bool ends_with(std::string_view text, std::string_view end) noexcept {
  return text.size() >= end.size() && slice(text, text.size() - end.size(), text.size()) == end;
}

// Removes from `text`, and returns, its longest prefix of characters that satisfy `wanted`.
template <class Predicate>
constexpr std::string_view take_while(std::string_view& text, Predicate wanted) noexcept {
  std::size_t size = 0;
  while (size < text.size() && wanted(text[size])) {
    ++size;
  }
  const std::string_view taken = slice(text, 0, size);
  text.remove_prefix(size);
  return taken;
}

// Removes `c` from the front of `text`, if it is there.
constexpr bool take(std::string_view& text, char c) noexcept {
  if (text.empty() || text.front() != c) {
    return false;
  }
  text.remove_prefix(1);
  return true;
}

constexpr std::string_view trim(std::string_view text) noexcept {
  take_while(text, is_space);
  while (!text.empty() && is_space(text.back())) {
    text.remove_suffix(1);
  }
  return text;
}

// Only ASCII letters are folded.
constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) noexcept {
  if (a.size() != b.size()) {
    return false;
  }
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (to_lower(a[i]) != to_lower(b[i])) {
      return false;
    }
  }
  return true;
}

// Whether `word` is one of the space-separated `words`, in any letter case.
constexpr bool is_one_of(std::string_view word, std::string_view words) noexcept {
  while (!words.empty()) {
    if (equal_ignoring_case(word, take_while(words, [](char c) { return c != ' '; }))) {
      return true;
    }
    take(words, ' ');
  }
  return false;
}

}  // namespace lookback::filter
