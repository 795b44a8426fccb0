#include "analysis/condition.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "filter/quantity.hpp"

namespace lookback::analysis {
namespace {

[[noreturn]] void refuse_limit(std::string_view text, std::string_view cause) {
  throw UsageError(fmt::format(
      "--fail-if '{}': {}. A condition is like 'request.p99 > +10%' or 'request.max > 50ms'", text,
      cause));
}

std::optional<double> number_in(std::string_view text) {
  text = filter::trim(text);
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  const bool is_whole = error == std::errc() && end == text.data() + text.size();
  return is_whole && std::isfinite(number) && number >= 0 ? std::optional(number) : std::nullopt;
}

std::optional<Figure> figure_named(std::string_view name) {
  using Is = Figure::Is;
  for (const Is is : {Is::count, Is::min, Is::mean, Is::max, Is::total, Is::last}) {
    if (filter::equal_ignoring_case(name, Figure{is}.name())) return Figure{is};
  }
  if (filter::is_one_of(name, "avg average")) return Figure{Is::mean};
  if (filter::is_one_of(name, "median")) return Figure::percentile(500);
  if (filter::is_one_of(name, "p999")) return Figure::percentile(999);
  if (!filter::take(name, 'p') && !filter::take(name, 'P')) return std::nullopt;
  const double per_mille = number_in(name).value_or(0) * 10;
  if (per_mille < 1 || per_mille > 1000 || std::abs(per_mille - std::round(per_mille)) > 1e-6)
    return std::nullopt;
  return per_mille == 1000 ? Figure{Is::max}
                           : Figure::percentile(static_cast<std::uint32_t>(std::lround(per_mille)));
}

// Names have dots too, and so has "p99.9".
void take_subject(std::string_view subject, Limit& limit) {
  if (filter::is_one_of(subject, "lost")) return;
  if (subject.ends_with("_ns")) subject.remove_suffix(3);
  std::size_t dot = subject.size();
  for (int tries = 0; tries < 2 && dot != 0 && dot != std::string_view::npos; ++tries) {
    dot = subject.rfind('.', dot - 1);
    const auto figure =
        dot != std::string_view::npos ? figure_named(subject.substr(dot + 1)) : std::nullopt;
    if (!figure) continue;
    std::string_view names = subject.substr(0, dot);
    if (names.size() > 1 && (names.front() == '"' || names.front() == '\'') &&
        names.back() == names.front())
      names = names.substr(1, names.size() - 2);
    if (names.empty()) break;
    limit.names = names;
    limit.figure = *figure;
    return;
  }
  refuse_limit(limit.text,
               fmt::format("'{}' is not a name with .count, .min, .mean, .max, .total or a "
                           "percentile from .p0.1 to .p99.9",
                           subject));
}

void take_value(std::string_view text, Limit& limit) {
  const bool is_negative = filter::take(text, '-');
  limit.is_change = is_negative || filter::take(text, '+') || text.ends_with('%');
  std::optional<double> value = number_in(text);
  if (text.ends_with('%')) {
    limit.unit = Limit::Unit::per_cent;
    value = number_in(text.substr(0, text.size() - 1));
  } else if (const auto time = value ? std::nullopt : filter::parse_duration_ns(text)) {
    limit.unit = Limit::Unit::time;
    value = static_cast<double>(*time);
  }
  if (!value)
    refuse_limit(limit.text, fmt::format("'{}' is not a duration, a number or a percentage", text));
  if (limit.unit == Limit::Unit::time && limit.figure.is == Figure::Is::count)
    refuse_limit(limit.text, "a count is not a duration");
  limit.value = is_negative ? -*value : *value;
}

// The last sign is the comparison, since a name may have others, as in "vector<int>::grow".
Limit parse_limit(std::string_view text) {
  Limit limit{std::string(text), ""};
  const std::size_t sign = text.find_last_of("<>");
  if (sign == std::string_view::npos)
    refuse_limit(text, "it has no > or <. In a shell, put quotes around it");
  limit.is_above = text[sign] == '>';
  std::string_view value = text.substr(sign + 1);
  limit.includes_equal = filter::take(value, '=');
  take_subject(filter::trim(text.substr(0, sign)), limit);
  take_value(filter::trim(value), limit);
  return limit;
}

// The size of the word or the sign among `separators` that `text` starts with, or 0.
std::size_t separator_at(std::string_view text, std::span<const std::string_view> separators) {
  for (const std::string_view each : separators) {
    if (filter::equal_ignoring_case(text.substr(0, each.size()), each)) return each.size();
  }
  return 0;
}

// A separator counts only after a value, so that "load and save.p99" is one name.
std::vector<std::string_view> split(std::string_view text,
                                    std::span<const std::string_view> separators) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  bool has_value = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '<' || text[at] == '>') {
      const std::size_t next = text.find_first_not_of(" \t=+-.", at + 1);
      has_value = next != std::string_view::npos && filter::is_digit(text[next]);
    }
    const std::size_t size = has_value ? separator_at(text.substr(at), separators) : 0;
    if (size == 0) continue;
    parts.push_back(filter::trim(text.substr(start, at - start)));
    start = at + size;
    at = start - 1;
    has_value = false;
  }
  if (const std::string_view last = filter::trim(text.substr(start));
      !last.empty() || parts.empty())
    parts.push_back(last);
  return parts;
}

}  // namespace

Condition parse_condition(std::string_view text) {
  constexpr std::array<std::string_view, 5> kOr{"||", " or ", ",", ";", "\n"};
  constexpr std::array<std::string_view, 2> kAnd{"&&", " and "};
  if (filter::trim(text).empty()) throw UsageError("--fail-if has an empty value");
  Condition condition;
  for (const std::string_view all : split(text, kOr)) {
    std::vector<Limit>& limits = condition.emplace_back();
    for (const std::string_view one : split(all, kAnd)) limits.push_back(parse_limit(one));
  }
  return condition;
}

}  // namespace lookback::analysis
