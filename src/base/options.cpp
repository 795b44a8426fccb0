#include "base/options.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "filter/quantity.hpp"

namespace lookback::base {

std::uint64_t size_value(std::string_view option, std::string_view text) {
  if (const auto size = filter::parse_size(text)) return *size;
  throw UsageError(fmt::format("{}: '{}' is not a size, such as 64k, 8M or 1GB", option, text));
}

std::size_t choice_value(std::string_view option, std::string_view text,
                         std::span<const std::string_view> choices) {
  for (std::size_t index = 0; index < choices.size(); ++index) {
    if (filter::equal_ignoring_case(filter::trim(text), choices[index])) return index;
  }
  throw UsageError(
      fmt::format("{}: '{}' is not one of {}", option, text, fmt::join(choices, ", ")));
}

Duration duration_value(std::string_view option, std::string_view text) {
  constexpr std::uint64_t kYear = 365ULL * 86'400'000'000'000;
  const auto ns = filter::parse_duration_ns(text);
  if (!ns)
    throw UsageError(fmt::format(
        "{}: '{}' is not a duration with a unit, such as 250us, 10ms, 1.5s or 2min", option, text));
  if (*ns > kYear) throw UsageError(fmt::format("{}: '{}' is more than a year", option, text));
  return Duration(*ns);
}

std::uint64_t count_value(std::string_view option, std::string_view text, std::uint64_t least) {
  const std::string_view digits = filter::trim(text);
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), count);
  if (error != std::errc() || end != digits.data() + digits.size() || count < least) {
    throw UsageError(fmt::format("{}: '{}' is not a whole number from {} up", option, text, least));
  }
  return count;
}

const std::string& required(std::string_view option, const Option& value) {
  if (!value || value->empty()) throw UsageError(fmt::format("{} is required", option));
  return *value;
}

std::string joined(const std::vector<std::string>& lists) {
  return fmt::format("{}", fmt::join(lists, ","));
}

}  // namespace lookback::base
