// The built-in contexts and their names. Everything in src/settings needs only libc.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "filter/text.hpp"

namespace lookback::settings {

// Bit numbers in a ContextSet; they are stored. The application's own contexts start at 16.
enum class Context : std::uint8_t { cpu, thread, error_number, caller, stack, cpu_time };
using ContextSet = std::uint32_t;

inline constexpr unsigned kFirstAppContext = 16;
inline constexpr std::string_view kContextNames = "cpu, thread, errno, caller, stack, cpu_time";

constexpr ContextSet set_of(Context context) noexcept {
  return 1U << static_cast<unsigned>(context);
}

constexpr std::optional<Context> parse_context(std::string_view name) noexcept {
  constexpr std::array<std::string_view, 6> kSpellings{
      "cpu",   "thread thread_name thread-name",           "errno", "caller",
      "stack", "cpu_time cpu-time cputime thread_cpu_time"};
  for (std::size_t index = 0; index < kSpellings.size(); ++index) {
    if (filter::is_one_of(filter::trim(name), kSpellings[index]))
      return static_cast<Context>(index);
  }
  return std::nullopt;
}

}  // namespace lookback::settings
