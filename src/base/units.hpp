// Sizes, durations and counts as people read them.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace lookback::base {

enum class Digits : std::uint8_t {
  three,  // "87ns", "1.50ms", "3600s"; from 10,000s on, "3.00h" or "2.50d"
  all,    // for recorded values, in units up to seconds: "250ns", "1.500001ms", "3600s"
};

// Every duration that Lookback shows is written here, in a form that its options accept.
void append_duration(ByteBuffer& out, Duration duration, Digits digits = Digits::three);
std::string duration_text(Duration duration, Digits digits = Digits::three);

enum class Date : std::uint8_t { left_out, shown };
// As `print` shows it, and as --since takes it: "09:30:00.123456789", after "2026-12-25 ".
std::string local_time_text(Time time, Date date = Date::left_out);

std::string size_text(std::uint64_t bytes);                          // "8 MiB", "1.5 GiB"
std::string count_text(std::uint64_t count);                         // "1,234,567"
std::string count_text(std::uint64_t count, std::string_view noun);  // "1 event", "2 events"

// "none lost", or "1,200 lost (1,000 overwritten, 200 full)".
std::string losses_text(const std::map<std::string, std::uint64_t>& losses);

}  // namespace lookback::base
