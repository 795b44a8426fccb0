// Numbers and times, written straight into a buffer.
#pragma once

#include <chrono>
#include <cstdint>
#include <ctime>
#include <string>

#include <fmt/compile.h>

#include <array>
#include <bit>
#include <lookback/record.hpp>
#include <utility>

#include "base/bytes.hpp"
#include "base/durations.hpp"

namespace lookback::base {

// Eight digits at once, each a number from 0 to 9, the first in the lowest byte.
constexpr std::uint64_t eight_digits(std::uint64_t below_100_million) {
  const std::uint64_t fours = below_100_million / 10'000 | below_100_million % 10'000 << 32;
  const std::uint64_t hundreds = fours * 10'486 >> 20 & 0x7F'0000'007F;
  const std::uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
  const std::uint64_t tens = twos * 103 >> 10 & 0xF'000F'000F'000F;
  return tens | (twos - 10 * tens) << 8;
}
inline constexpr std::uint64_t kEightZeros = 0x3030'3030'3030'3030;

// These two may write 24 and 16 letters, and give the end of those that count.
inline std::byte* store_decimal(std::byte* out, std::uint64_t number) {
  constexpr std::uint64_t kEight = 100'000'000;
  const auto store_first = [&out](std::uint64_t part) {
    const std::uint64_t digits = eight_digits(part);
    const int zeros = std::countr_zero(digits | std::uint64_t{1} << 56) / 8;
    out = store(out, (digits + kEightZeros) >> (8 * zeros)) - zeros;
  };
  if (number < kEight) {
    store_first(number);
    return out;
  }
  const std::uint64_t high = number / kEight;
  store_first(high < kEight ? high : high / kEight);
  if (high >= kEight) out = store(out, eight_digits(high % kEight) + kEightZeros);
  return store(out, eight_digits(number % kEight) + kEightZeros);
}

inline char* store_hex(char* out, std::uint64_t number) {
  const auto letters_of = [](std::uint64_t bits) {
    bits = (bits | bits << 16) & 0xFFFF'0000'FFFF;
    bits = (bits | bits << 8) & 0xFF'00FF'00FF'00FF;
    bits = (bits | bits << 4) & 0x0F0F'0F0F'0F0F'0F0F;
    const std::uint64_t above_nine = (bits + 0x0606'0606'0606'0606) >> 4 & 0x0101'0101'0101'0101;
    return __builtin_bswap64(bits + kEightZeros + above_nine * ('a' - '9' - 1));
  };
  const int zeros = std::countl_zero(number | 1) / 4;
  number <<= 4 * zeros;
  const std::array halves{letters_of(number >> 32), letters_of(number & UINT32_MAX)};
  std::memcpy(out, halves.data(), sizeof halves);
  return out + sizeof halves - zeros;
}

// An integer in decimal, or the shortest text that reads back as the same float or double.
template <typename T>
void append_number(ByteBuffer& out, T number) {
  constexpr std::size_t kLongest = 32;
  std::byte* const start = out.room(kLongest);
  if constexpr (std::is_integral_v<T> && sizeof(T) > 1 && sizeof(T) <= sizeof(std::uint64_t)) {
    if (std::cmp_greater_equal(number, 0))
      return out.commit(store_decimal(start, static_cast<std::uint64_t>(number)));
  }
  out.commit(reinterpret_cast<std::byte*>(
      fmt::format_to(reinterpret_cast<char*>(start), FMT_COMPILE("{}"), number)));
}

// Writes `parts` of which `per_unit`, a power of ten, make 1.
inline void append_decimal(ByteBuffer& out, std::uint64_t parts, std::uint64_t per_unit) {
  append_number(out, parts / per_unit);
  if (per_unit == 1) return;
  const std::size_t point_at = out.size();
  append_number(out, per_unit + parts % per_unit);  // the leading 1 keeps the zeros
  out.data()[point_at] = std::byte{'.'};
}

// The calendar fields of a time in seconds since the epoch.
std::tm utc_parts(std::int64_t seconds);
std::tm local_parts(std::int64_t seconds);

// A time as whole seconds since the epoch, rounded down, and the nanoseconds that remain.
struct SplitTime {
  explicit SplitTime(Time time) {
    constexpr std::int64_t kPerSecond = 1'000'000'000;
    const std::int64_t remainder = nanoseconds_of(time) % kPerSecond;
    seconds = nanoseconds_of(time) / kPerSecond - (remainder < 0 ? 1 : 0);
    nanoseconds = static_cast<std::uint32_t>(remainder + (remainder < 0 ? kPerSecond : 0));
  }

  // "2026-12-25T09:30:00", in UTC.
  [[nodiscard]] std::string second_text() const;

  std::int64_t seconds;
  std::uint32_t nanoseconds;
};

inline std::byte* store_nine_digits(std::byte* out, std::uint32_t number) {
  constexpr std::uint32_t kEight = 100'000'000;
  return store(store(out, static_cast<char>('0' + number / kEight)),
               eight_digits(number % kEight) + kEightZeros);
}

// A point and nine digits.
inline void append_fraction(ByteBuffer& out, std::uint32_t nanoseconds) {
  out.commit(store_nine_digits(store(out.room(10), '.'), nanoseconds));
}

}  // namespace lookback::base
