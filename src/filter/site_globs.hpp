// Lists of globs that pick call sites, such as `-*, db.*, server.cpp:42, -net.*@debug`. It needs
// only libc and is safe in a signal handler.
//
// A list is stored as the text that the user typed, and parsed again for each site, so nothing is
// allocated. A comma, colon or `@` is a separator only if it is neither escaped nor inside a
// `[...]` set. A list can be read in two ways: match_list() treats it as changes to sites that are
// already on or off, and selects() as the whole choice.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <lookback/level.hpp>

#include "filter/glob.hpp"
#include "filter/text.hpp"

namespace lookback::filter {

struct SiteName {
  std::string_view name;
  std::string_view file;
  std::uint32_t line = 0;
  Level level = Level::info;
};

enum class Verdict : std::uint8_t { unmatched, on, off };

constexpr std::optional<Level> parse_level(std::string_view text) noexcept {
  constexpr std::array<std::string_view, 5> kSpellings{"trace", "debug", "info", "warn warning",
                                                       "error"};
  for (std::size_t level = 0; level < kSpellings.size(); ++level) {
    if (is_one_of(trim(text), kSpellings[level])) {
      return static_cast<Level>(level);
    }
  }
  return std::nullopt;
}

namespace detail {

// The position of the first `wanted` that is neither escaped nor in a set, or else text.size().
constexpr std::size_t find_bare(std::string_view text, char wanted) noexcept {
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (const std::size_t set = glob_set_size(slice(text, at, text.size())); set != 0) {
      at += set - 1;
    } else if (text[at] == wanted) {
      return at;
    } else if (text[at] == '\\') {
      ++at;
    }
  }
  return text.size();
}

struct Halves {
  std::string_view before;
  std::string_view after;
  bool split = false;
};

constexpr Halves split_at_last(std::string_view text, char separator) noexcept {
  Halves halves{text, {}, false};
  for (std::size_t at = find_bare(text, separator); at != text.size();
       at += 1 + find_bare(halves.after, separator)) {
    halves = {slice(text, 0, at), slice(text, at + 1, text.size()), true};
  }
  return halves;
}

constexpr bool path_matches(std::string_view pattern, std::string_view path) noexcept {
  while (!path.empty()) {
    if (glob_matches(pattern, path)) {
      return true;
    }
    take_while(path, [](char c) { return c != '/'; });
    take(path, '/');
  }
  return false;
}

constexpr bool line_matches(std::string_view pattern, std::uint32_t line) noexcept {
  std::array<char, 10> digits{};
  std::size_t first = digits.size();
  for (; line != 0 || first == digits.size(); line /= 10) {
    digits[--first] = static_cast<char>('0' + line % 10);
  }
  return glob_matches(pattern, {&digits[first], digits.size() - first});
}

}  // namespace detail

// One item of a list: `[-|+]PATTERN[@LEVEL[+]]`.
struct GlobItem {
  std::string_view text;  // as it was written; empty between two commas
  std::string_view pattern;
  bool on = true;
  Level lowest = Level::trace;
  Level highest = Level::error;
  bool unknown_level = false;  // the `@word` is then left in the pattern

  [[nodiscard]] constexpr bool matches(const SiteName& site) const noexcept {
    if (pattern.empty() || site.level < lowest || site.level > highest) {
      return false;
    }
    if (glob_matches(pattern, site.name)) {
      return true;
    }
    // Only a pattern with a colon is tried against the file. Otherwise `db.*` would match every
    // site in db.cpp.
    const detail::Halves place = detail::split_at_last(pattern, ':');
    return place.split && detail::line_matches(place.after, site.line) &&
           detail::path_matches(place.before, site.file);
  }
};

// Removes the first item, and its comma, from `globs`.
constexpr GlobItem take_item(std::string_view& globs) noexcept {
  const std::size_t comma = detail::find_bare(globs, ',');
  GlobItem item;
  item.text = trim(slice(globs, 0, comma));
  globs.remove_prefix(comma);
  take(globs, ',');

  std::string_view rest = item.text;
  item.on = take(rest, '+') || !take(rest, '-');
  item.pattern = trim(rest);

  const detail::Halves halves = detail::split_at_last(item.pattern, '@');
  std::string_view suffix = trim(halves.after);
  const std::string_view word = take_while(suffix, is_letter);
  const bool or_more_severe = take(suffix, '+');
  // An `@` with anything but a word behind it belongs to the pattern: `zlib@1.3/inflate.c:*`.
  if (!halves.split || !suffix.empty()) {
    return item;
  }
  if (const std::optional<Level> level = parse_level(word)) {
    item.pattern = halves.before.empty() ? std::string_view("*") : trim(halves.before);
    item.lowest = *level;
    item.highest = or_more_severe ? Level::error : *level;
  } else {
    item.unknown_level = true;
  }
  return item;
}

// Returns the verdict of the last item that matches `site`.
constexpr Verdict match_list(std::string_view globs, const SiteName& site) noexcept {
  Verdict verdict = Verdict::unmatched;
  while (!globs.empty()) {
    if (const GlobItem item = take_item(globs); item.matches(site)) {
      verdict = item.on ? Verdict::on : Verdict::off;
    }
  }
  return verdict;
}

// Whether the list selects `site`. A list selects only the sites that it switches on, except that a
// list of only `-` items selects all the sites that it doesn't match.
constexpr bool selects(std::string_view globs, const SiteName& site) noexcept {
  if (const Verdict verdict = match_list(globs, site); verdict != Verdict::unmatched) {
    return verdict == Verdict::on;
  }
  while (!globs.empty()) {
    if (const GlobItem item = take_item(globs); item.on && !item.text.empty()) {
      return false;
    }
  }
  return true;
}

// The cause is worded to follow the quoted item in a message.
struct ListProblem {
  std::string_view item;
  std::string_view cause;
};

// The first mistake in a list. Matching is defined for any text, so checking is optional.
constexpr std::optional<ListProblem> check_list(std::string_view globs) noexcept {
  bool has_item = false;
  for (std::string_view rest = globs; !rest.empty();) {
    const GlobItem item = take_item(rest);
    if (item.text.empty()) {
      continue;
    }
    has_item = true;
    if (item.pattern.empty()) {
      return ListProblem{item.text, "has no pattern after its sign: '-*' switches everything off"};
    }
    if (item.unknown_level) {
      return ListProblem{item.text,
                         "has an unknown level: use error, warn, info, debug or trace, "
                         "or write \\@ for the character itself"};
    }
    if (detail::find_bare(item.pattern, '[') != item.pattern.size()) {
      return ListProblem{item.text,
                         "has an unclosed bracket: add ], or write \\[ for the character itself"};
    }
  }
  if (!has_item) {
    return ListProblem{globs, "is empty: give a name or a glob, such as 'db.*'"};
  }
  return std::nullopt;
}

}  // namespace lookback::filter
