// Scenarios that record each kind of record and each type of field.
#include <array>
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <limits>
#include <span>
#include <string_view>

#include "scenario.hpp"

extern "C" void record_from_c();
extern "C" void record_shapes_from_c();
extern "C" void record_untimed_from_c(std::uint64_t n);

namespace scenario {

enum class Colour : std::uint8_t { red, green = 5 };
enum Plain { first_plain, second_plain };
enum class Status : std::int16_t { failed = -1, teapot = 418 };

struct UserId {
  std::uint64_t raw;
};
struct Point {
  int x;
  double y;
};
struct Place {
  std::string name;
  Point at;
};
struct Picture {
  unsigned char bytes[3];
};

}  // namespace scenario

template <>
struct lookback::Traits<scenario::Status> {
  // NOLINTNEXTLINE(readability-identifier-naming)
  static constexpr lookback_label labels[] = {{"failed", -1}, {"teapot", 418}};
};

template <>
struct lookback::Traits<scenario::UserId> {
  static auto value(const scenario::UserId& id) { return id.raw; }
};

template <>
struct lookback::Traits<scenario::Point> {
  static constexpr const char* keys[] = {"x", "y"};  // NOLINT(readability-identifier-naming)
  static auto value(const scenario::Point& point) { return lookback::values(point.x, point.y); }
};

template <>
struct lookback::Traits<scenario::Place> {
  static constexpr const char* keys[] = {"name", "at"};  // NOLINT(readability-identifier-naming)
  static auto value(const scenario::Place& place) { return lookback::values(place.name, place.at); }
};

template <>
struct lookback::Traits<scenario::Picture> {
  static constexpr const char* media_type = "image/png";  // NOLINT(readability-identifier-naming)
  static auto value(const scenario::Picture& picture) { return lookback::bytes(picture.bytes, 3); }
};

namespace scenario {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;

template <class T>
using Limits = std::numeric_limits<T>;

void record_numbers() {
  LOOKBACK_EVENT("unsigned", "u8", Limits<std::uint8_t>::max(), "u16", Limits<std::uint16_t>::max(),
                 "u32", UINT32_MAX, "u64", UINT64_MAX);
  LOOKBACK_EVENT("signed", "i8", Limits<std::int8_t>::min(), "i16", Limits<std::int16_t>::min(),
                 "i32", INT32_MIN, "i64", INT64_MIN);
  LOOKBACK_EVENT("bools", "yes", true, "no", false);
  LOOKBACK_EVENT("reals", "f32", 0.1F, "f64", 0.1 + 0.2, "tiny", Limits<double>::denorm_min(),
                 "huge", Limits<double>::max());
  LOOKBACK_EVENT("unreal", "nan", Limits<double>::quiet_NaN(), "up", Limits<float>::infinity(),
                 "down", -Limits<double>::infinity());
  LOOKBACK_EVENT("pointers", "some", reinterpret_cast<void*>(0xFEDC'BA98'7654'3210), "none",
                 nullptr);
  LOOKBACK_EVENT("durations", "ns", 7ns, "ms", -3ms, "hours", 2h, "real", 1.5s);
}

void record_compounds() {
  const char* const none = nullptr;
  const char full[3] = {'a', 'b', 'c'};
  LOOKBACK_EVENT("texts", "literal", "größe", "null", none, "empty", "", "string",
                 std::string(40, 's'), "view", "viewed"sv.substr(0, 4), "full", full);
  const std::int16_t plain[] = {-1, 2};
  const std::vector<double> reals{0.5, -2};
  const std::array<std::uint64_t, 1> large{UINT64_MAX};
  LOOKBACK_EVENT("arrays", "plain", plain, "vector", reals, "span", std::span(large), "empty",
                 std::vector<int>());
  LOOKBACK_EVENT("blobs", "raw", lookback::bytes("\0\xff", 2), "typed", (Picture{{1, 2, 3}}));
  LOOKBACK_EVENT("enums", "scoped", Colour::green, "plain", second_plain, "unnamed",
                 static_cast<Colour>(9), "labelled", Status::teapot, "negative", Status::failed);
  LOOKBACK_EVENT("own", "id", UserId{77}, "place", (Place{"home", {-4, 0.25}}));
  LOOKBACK_EVENT("bare");
  LOOKBACK_EVENT("widest", "a", 1, "b", 2, "c", 3, "d", 4, "e", 5, "f", 6, "g", 7, "h", 8, "i", 9,
                 "j", 10, "k", 11, "l", 12, "m", 13, "n", 14, "o", 15, "p", 16, "q", 17, "r", 18,
                 "s", 19, "t", 20, "u", 21, "v", 22, "w", 23, "x", 24, "y", 25, "z", 26, "A", 27,
                 "B", 28, "C", 29, "D", 30, "E", 31, "F", 32);
}

SCENARIO(every_type) {
  record_numbers();
  record_compounds();
}

// Each in memory of its own, so that a sanitizer sees any read beyond it.
SCENARIO(every_length) {
  for (std::size_t length = 0; length < number(0); ++length) {
    std::vector<char> text(length);
    for (std::size_t at = 0; at < length; ++at)
      text[at] = static_cast<char>('a' + (length + at) % 26);
    LOOKBACK_EVENT("text", "text", text, "after", length);
  }
}

// COUNT. Usual records, with all that interrupts a run of them in between.
SCENARIO(medley) {
  for (std::uint64_t n = 0; n < number(0); ++n) {
    LOOKBACK_SPAN("span", "n", n);
    LOOKBACK_UNTIMED("untimed", "n", n);
    LOOKBACK_BEGIN("request", n, "path", std::string(n % 101 == 0 ? 100 : n % 10, 'p'));
    if (n % 7 == 0) LOOKBACK_LOG(info, "step {}", n);
    if (n % 997 == 0) {
      LOOKBACK_CONTEXT("tenant", n);
      LOOKBACK_EVENT("with_context");
    }
    LOOKBACK_END("request", n);
  }
}

SCENARIO(awkward_strings) {
  LOOKBACK_EVENT("awkward", "nul", "a\0b"sv, "invalid", "\xff\xc3(", "escapes",
                 "\x1b[2J\"\\\n\t\x7f", "after", 1);
  LOOKBACK_EVENT("odd \"name\"\\ \x1b[0m", "struct", 1, "a b", 2, "größe", 3, "", 4, "a_b", 5, "9",
                 6);
  LOOKBACK_EVENT("huge", "text", std::string(10 << 20, 'h'), "after", 2);
}

SCENARIO(every_kind) {
  {
    LOOKBACK_SPAN("outer", "depth", 0);
    LOOKBACK_SPAN_AT(debug, "inner");
    LOOKBACK_COUNTER("depth", 2.5);
  }
  LOOKBACK_BEGIN("request", UINT64_MAX, "path", "/a");
  LOOKBACK_BEGIN("request", 2, "path", "/b");
  std::thread([] { LOOKBACK_END("request", UINT64_MAX, "status", 200); }).join();
}

SCENARIO(logs) {
  const int attempt = 2;
  LOOKBACK_LOG(warn, "retry {} of {}", attempt, 5U);
  LOOKBACK_LOG(error, "{:x} {:#06x} {:.2f} {:>5}|{:<3}|{:+}", 255, 255, 3.14159, "ab", 7, 1);
  LOOKBACK_LOG(info, "{{{1}}} {0} {2} {3}", 'c', true, Colour::green, 1500us);
  LOOKBACK_LOG(debug, "plain");
}

__attribute__((format(printf, 1, 2))) void log_at_run_time(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  REQUIRE(lookback_vprintf(LOOKBACK_LEVEL_INFO, format, arguments) == 0);
  va_end(arguments);
}

// Says what the C library makes of each format, after recording it both ways.
#define PRINT_EACH_WAY(...)                        \
  do {                                             \
    char text[200];                                \
    std::snprintf(text, sizeof text, __VA_ARGS__); \
    LOOKBACK_PRINTF(warn, __VA_ARGS__);            \
    log_at_run_time(__VA_ARGS__);                  \
    say(text);                                     \
  } while (false)

SCENARIO(printf_logs) {
  const char unended[2] = {'o', 'k'};
  PRINT_EACH_WAY("100%% plain");
  PRINT_EACH_WAY("%d %u %ld %llu %zu", -1, 2U, INT64_MIN, ~0ULL, sizeof(int));
  PRINT_EACH_WAY("%hhd %hu %#x %08X %o %c", std::int8_t{-56}, std::uint16_t{65535}, 255U, 0xABCU,
                 8U, 'z');
  PRINT_EACH_WAY("%f %.3e %g %Lf %+5.1f", 0.5, 12345.678, 1e-7, 2.25L, 1.0);
  PRINT_EACH_WAY("%s|%-5s|%.2s|%.*s|%*d", "a", "b", unended, 1, unended, -4, 7);
  PRINT_EACH_WAY("%p", reinterpret_cast<void*>(0x1234));
}

SCENARIO(from_c) { record_from_c(); }

// Twice, because the library writes a thread's first record.
SCENARIO(shapes_from_c) {
  record_shapes_from_c();
  record_shapes_from_c();
}

// COUNT. Every thousandth step reads the clock.
SCENARIO(untimed) {
  on_threads(2, [](std::uint32_t /*index*/) {
    for (std::uint64_t n = 0; n < number(0); ++n) {
      if (n % 1000 == 999) {
        LOOKBACK_EVENT("step", "n", n);
      } else if (n % 2 == 0) {
        LOOKBACK_UNTIMED("step", "n", n);
      } else {
        record_untimed_from_c(n);
      }
    }
  });
}

// Fields are limited to 16 bytes, in sub-buffers of 4 KiB.
SCENARIO(long_fields) {
  const std::vector<std::uint32_t> numbers{1, 2, 3, 4, 5};
  LOOKBACK_EVENT("fits", "text", std::string(16, 'a'));
  LOOKBACK_EVENT("cut", "text", std::string(15, 'a') + "ö", "numbers", numbers, "bytes",
                 lookback::bytes("0123456789abcdefXYZ", 19), "after", 1);
}

SCENARIO(too_big) {
  const std::string text(1000, 'b');
  LOOKBACK_EVENT("before");
  LOOKBACK_EVENT("big", "a", text, "b", text, "c", text, "d", text, "e", text);
  LOOKBACK_EVENT("after");
}

}  // namespace
}  // namespace scenario
