// Finds the arguments that a printf format takes.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <lookback/detail/contract.h>

#include "filter/text.hpp"

namespace lookback::runtime {

constexpr lookback_v1_type plain_type(std::uint8_t code, std::uint8_t element = 0) noexcept {
  return {code, element, 0, 0, nullptr, nullptr, nullptr, nullptr};
}

struct PrintfArgument {
  enum class Role : std::uint8_t {
    value,
    precision,
    long_double,
    wide_text,
    error_number,
    ignored_pointer
  };

  std::uint8_t code;
  Role role = Role::value;
  std::optional<std::size_t> precision{};  // as written in the format
  bool has_star_precision = false;
};

namespace detail {

// Nothing for a conversion that isn't known, after which no argument can be found.
constexpr std::optional<PrintfArgument> printf_argument(std::string_view length,
                                                        char letter) noexcept {
  using Role = PrintfArgument::Role;
  const auto is = [letter](std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  const bool wide = !length.empty() && length.front() != 'h';
  const auto of = [](int code, Role role = Role::value) {
    return PrintfArgument{static_cast<std::uint8_t>(code), role};
  };
  if (is("di")) return of(wide ? LOOKBACK_TYPE_I64 : LOOKBACK_TYPE_I32);
  if (is("ouxXbB")) return of(wide ? LOOKBACK_TYPE_U64 : LOOKBACK_TYPE_U32);
  if (is("cC")) return of(LOOKBACK_TYPE_I32);
  if (is("aAeEfFgG"))
    return of(LOOKBACK_TYPE_F64,
              length == "L" || length == "ll" || length == "q" ? Role::long_double : Role::value);
  if (is("s") && !wide) return of(LOOKBACK_TYPE_TEXT);
  if (is("sS")) return of(LOOKBACK_TYPE_TEXT, Role::wide_text);
  if (is("p")) return of(LOOKBACK_TYPE_POINTER);
  if (is("m")) return of(LOOKBACK_TYPE_I32, Role::error_number);
  if (is("n")) return of(LOOKBACK_TYPE_POINTER, Role::ignored_pointer);
  return std::nullopt;
}

}  // namespace detail

// Visits up to LOOKBACK_MAX_FIELDS arguments. Numbered ones, as in "%1$d", end the search.
template <class Visit>
void each_printf_argument(std::string_view format, Visit&& visit) {
  const auto among = [](std::string_view letters) {
    return [letters](char c) { return letters.find(c) != std::string_view::npos; };
  };
  unsigned count = 0;
  const auto found = [&](const PrintfArgument& argument) {
    if (++count <= LOOKBACK_MAX_FIELDS) visit(argument);
  };
  for (;;) {
    filter::take_while(format, [](char c) { return c != '%'; });
    if (!filter::take(format, '%')) return;
    if (filter::take(format, '%')) continue;
    filter::take_while(format, among("-+ #0'I"));
    const bool star_width = filter::take(format, '*');
    filter::take_while(format, filter::is_digit);
    const bool has_precision = filter::take(format, '.');
    const bool star_precision = has_precision && filter::take(format, '*');
    std::size_t precision = 0;
    for (const char digit : filter::take_while(format, filter::is_digit)) {
      precision = precision * 10 + static_cast<std::size_t>(digit - '0');
    }
    const std::string_view length = filter::take_while(format, among("hlLqjzZt"));
    auto argument = format.empty() ? std::nullopt : detail::printf_argument(length, format.front());
    if (!argument) return;
    format.remove_prefix(1);
    if (star_width) found({LOOKBACK_TYPE_I32});
    if (star_precision) found({LOOKBACK_TYPE_I32, PrintfArgument::Role::precision});
    if (has_precision && !star_precision) argument->precision = precision;
    argument->has_star_precision = star_precision;
    found(*argument);
  }
}

// The codes of the fields that a record of this format has.
template <class Visit>
void each_printf_field(std::string_view format, Visit&& visit) {
  each_printf_argument(format, [&](const PrintfArgument& argument) {
    if (argument.role != PrintfArgument::Role::ignored_pointer) visit(argument.code);
  });
}

}  // namespace lookback::runtime
