// The built-in contexts and their names. Everything in src/settings needs only libc.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "filter/text.hpp"

namespace lookback::settings {

// These are bit numbers in a ContextSet. Buffers store them, so they must not change. The
// application's own contexts start at 16.
enum class Context : std::uint8_t {
  cpu,
  thread,
  error_number,
  caller,
  stack,
  cpu_time,
  // The rest have the names that LTTng gives them.
  vpid,
  vtid,
  procname,
  ip,
  pthread_id,
  cpu_id
};
using ContextSet = std::uint32_t;

inline constexpr unsigned kFirstAppContext = 16;
inline constexpr std::array<std::string_view, 12> kContextKeys{
    "cpu",  "thread", "errno",    "caller", "stack",      "cpu_time",
    "vpid", "vtid",   "procname", "ip",     "pthread_id", "cpu_id"};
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
  for (std::size_t index = kSpellings.size(); index < kContextKeys.size(); ++index) {
    if (filter::is_one_of(filter::trim(name), kContextKeys[index]))
      return static_cast<Context>(index);
  }
  return std::nullopt;
}

}  // namespace lookback::settings
