// The event of load tests. Every field follows from `writer` and `n`, so a wrong record shows.
#pragma once

#include <cstdint>
#include <string_view>

namespace tick {

constexpr std::uint64_t check_of(std::uint64_t writer, std::uint64_t n) {
  return (n * 1000 + writer + 1) * 0x9E37'79B9'7F4A'7C15;
}

constexpr std::string_view text_of(std::uint64_t n) {
  return std::string_view("abcdefghijklmnopqrstuvwxyz").substr(n % 7, n % 19);
}

// In a file that the test maps too: how many of a writer's calls have returned.
struct alignas(64) Progress {
  std::uint64_t returned;
};

}  // namespace tick

#define RECORD_TICK(writer, n)                                                                 \
  LOOKBACK_EVENT("tick", "writer", writer, "n", n, "check", tick::check_of(writer, n), "text", \
                 tick::text_of(n))
