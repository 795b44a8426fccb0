// Numbers and times, written straight into a buffer.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <fmt/compile.h>

#include <lookback/record.hpp>

#include "model/bytes.hpp"

namespace lookback::exporting {

// An integer in decimal, or the shortest text that reads back as the same float or double.
template <typename T>
void append_number(model::ByteBuffer& out, T number) {
  constexpr std::size_t kLongest = 32;
  char* const start = reinterpret_cast<char*>(out.room(kLongest));
  out.commit(reinterpret_cast<std::byte*>(fmt::format_to(start, FMT_COMPILE("{}"), number)));
}

// A time as whole seconds since the epoch, rounded down, and the nanoseconds that remain.
struct SplitTime {
  explicit SplitTime(Time time) {
    constexpr std::int64_t kPerSecond = 1'000'000'000;
    const std::int64_t remainder = model::nanoseconds_of(time) % kPerSecond;
    seconds = model::nanoseconds_of(time) / kPerSecond - (remainder < 0 ? 1 : 0);
    nanoseconds = static_cast<std::uint32_t>(remainder + (remainder < 0 ? kPerSecond : 0));
  }

  // "2026-12-25T09:30:00", in UTC.
  [[nodiscard]] std::string second_text() const;

  std::int64_t seconds;
  std::uint32_t nanoseconds;
};

// A point and nine digits.
inline void append_fraction(model::ByteBuffer& out, std::uint32_t nanoseconds) {
  const std::size_t point_at = out.size();
  append_number(out, nanoseconds + 1'000'000'000);  // the leading 1 keeps the zeros
  out.data()[point_at] = std::byte{'.'};
}

}  // namespace lookback::exporting
