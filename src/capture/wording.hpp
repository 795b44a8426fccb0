// Figures as messages show them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <lookback/record.hpp>

namespace lookback::capture {

std::string size_text(std::uint64_t bytes);                          // "8 MiB", "1.5 GiB"
std::string duration_text(Duration duration);                        // "250 us", "1.5 s"
std::string count_text(std::uint64_t count);                         // "1,234,567"
std::string count_text(std::uint64_t count, std::string_view noun);  // "1 event", "2 events"

}  // namespace lookback::capture
