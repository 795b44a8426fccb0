#include "base/digits.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

namespace lookback::base {
namespace {

void expect_usual_text(std::uint64_t number) {
  ByteBuffer out;
  append_number(out, number);
  append_number(out, static_cast<std::int64_t>(number));
  append_fraction(out, static_cast<std::uint32_t>(number % 1'000'000'000));
  std::array<char, 16> hex{};
  out.append(std::string_view(hex.data(), store_hex(hex.data(), number)));
  ASSERT_EQ(out.text(), fmt::format("{0}{1}.{2:09}{0:x}", number, static_cast<std::int64_t>(number),
                                    number % 1'000'000'000));
}

TEST(Digits, OfAnyNumberAreThoseThatFmtWrites) {
  for (std::uint64_t number = 0; number <= 10'000; ++number) expect_usual_text(number * 10'001);
  std::uint64_t power = 1;
  for (int exponent = 0; exponent < 20; ++exponent, power *= 10) {
    for (const std::uint64_t number : {power - 1, power, 0 - power}) expect_usual_text(number);
  }
  std::mt19937_64 random(1);
  for (unsigned round = 0; round < 10'000; ++round) expect_usual_text(random() >> round % 64);
}

}  // namespace
}  // namespace lookback::base
