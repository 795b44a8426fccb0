// Sizes and durations as people type them. Needs only libc and is safe in a signal handler.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "filter/text.hpp"

namespace lookback::filter {
namespace detail {

struct Unit {
  std::string_view spellings;
  std::uint64_t scale = 1;
};

// The leading space in the first unit's spellings makes the empty text one of them, so a size needs
// no unit.
inline constexpr std::array<Unit, 5> kSizeUnits{{
    {" b byte bytes", 1},
    {"k kb ki kib kilobyte kilobytes kibibyte kibibytes", 1ULL << 10U},
    {"m mb mi mib megabyte megabytes mebibyte mebibytes", 1ULL << 20U},
    {"g gb gi gib gigabyte gigabytes gibibyte gibibytes", 1ULL << 30U},
    {"t tb ti tib terabyte terabytes tebibyte tebibytes", 1ULL << 40U},
}};

// A lone `m` can't mean minutes, because units ignore letter case and some options take either a
// size or a duration. The two mus are the micro sign and the Greek letter.
inline constexpr std::array<Unit, 7> kDurationUnits{{
    {"ns nsec nsecs nanosecond nanoseconds", 1},
    {"us \xC2\xB5s \xCE\xBCs usec usecs microsecond microseconds", 1'000},
    {"ms msec msecs millisecond milliseconds", 1'000'000},
    {"s sec secs second seconds", 1'000'000'000},
    {"min mins minute minutes", 60'000'000'000},
    {"h hr hrs hour hours", 3'600'000'000'000},
    {"d day days", 86'400'000'000'000},
}};

// Computes the value exactly and rounds it down. It uses no floating point, however many digits
// there are.
constexpr std::optional<std::uint64_t> scaled(std::string_view whole, std::string_view fraction,
                                              std::uint64_t scale) noexcept {
  std::uint64_t value = 0;
  for (const char digit : whole) {
    if (__builtin_mul_overflow(value, 10U, &value) ||
        __builtin_add_overflow(value, digit - '0', &value)) {
      return std::nullopt;
    }
  }
  std::uint64_t part = 0;
  for (std::size_t at = fraction.size(); at-- > 0;) {
    const auto digit = static_cast<std::uint64_t>(fraction[at] - '0');
    // A fraction of the smallest unit, such as half a byte, most likely means that the unit was
    // forgotten.
    if (digit != 0 && scale == 1) {
      return std::nullopt;
    }
    part = (part + digit * scale) / 10;
  }
  if (__builtin_mul_overflow(value, scale, &value) || __builtin_add_overflow(value, part, &value)) {
    return std::nullopt;
  }
  return value;
}

// Takes a number, its unit and the spaces after each.
constexpr std::optional<std::uint64_t> take_quantity(std::string_view& text,
                                                     std::span<const Unit> units) noexcept {
  const std::string_view whole = take_while(text, is_digit);
  const std::string_view fraction = take(text, '.') ? take_while(text, is_digit) : "";
  if (whole.empty() && fraction.empty()) {
    return std::nullopt;
  }
  take_while(text, is_space);
  const std::string_view word =
      take_while(text, [](char c) { return !is_digit(c) && !is_space(c); });
  take_while(text, is_space);
  for (const Unit& unit : units) {
    if (is_one_of(word, unit.spellings)) {
      return scaled(whole, fraction, unit.scale);
    }
  }
  return std::nullopt;
}

}  // namespace detail

// `4096`, `512B`, `64k`, `1.5M`, `8 MiB`, `1GB`. Every unit is a power of 1024.
constexpr std::optional<std::uint64_t> parse_size(std::string_view text) noexcept {
  text = trim(text);
  const std::optional<std::uint64_t> bytes = detail::take_quantity(text, detail::kSizeUnits);
  return text.empty() ? bytes : std::nullopt;
}

// `0`, `250us`, `1.5s`, `2 minutes`, `1h30min`. The result also fits a signed 64-bit count, as
// std::chrono::nanoseconds is.
constexpr std::optional<std::uint64_t> parse_duration_ns(std::string_view text) noexcept {
  text = trim(text);
  if (text.empty()) {
    return std::nullopt;
  }
  if (text.size() == 1 && text.front() == '0') {
    return 0;
  }
  std::int64_t total = 0;
  while (!text.empty()) {
    const std::optional<std::uint64_t> part = detail::take_quantity(text, detail::kDurationUnits);
    if (!part || __builtin_add_overflow(total, *part, &total)) {
      return std::nullopt;
    }
  }
  return static_cast<std::uint64_t>(total);
}

}  // namespace lookback::filter
