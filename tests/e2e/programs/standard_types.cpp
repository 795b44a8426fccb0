// Scenarios that record the standard library's types, wide text, and the rarer formats.
#include <atomic>
#include <bitset>
#include <chrono>
#include <clocale>
#include <complex>
#include <cstdio>
#include <filesystem>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <sstream>
#include <system_error>

#include "scenario.hpp"

namespace scenario {

enum class Fruit { apple, pear };

namespace {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

// Says the thread's id.
SCENARIO(standard_types) {
  const std::atomic<long> count{-3};
  const std::atomic<Fruit> fruit{Fruit::pear};
  LOOKBACK_EVENT("atomics", "count", count, "fruit", fruit);
  LOOKBACK_EVENT("things", "path", std::filesystem::path("/tmp/ö"), "time",
                 std::chrono::system_clock::time_point(std::chrono::seconds(2)), "error",
                 std::make_error_code(std::errc::no_such_file_or_directory), "pair",
                 std::pair(1, "b"), "complex", std::complex(0.5, -2.0), "reference",
                 std::cref(count), "pointer", std::unique_ptr<char>());
  std::vector<bool> flags{true, false};
  std::bitset<2> bits(1);
  LOOKBACK_EVENT("bits", "flag", flags[0], "bit", bits[1], "flags", flags);
  const std::vector<std::string> words{"a", "\"b\\\n"};
  const char* const names[] = {"c", nullptr};
  LOOKBACK_EVENT("lists", "words", words, "names", names, "none", std::set<std::string>(),
                 "numbers", (std::list<short>{-1, 2}));
  const volatile int registers[] = {1, -2};
  const volatile char tag[] = {'o', 'k'};
  const volatile long double real = 0.5;
  LOOKBACK_EVENT("volatile", "registers", registers, "tag", tag, "real", real);
  LOOKBACK_EVENT("thread", "id", std::this_thread::get_id());
  say((std::ostringstream() << std::this_thread::get_id()).str());
}

// One site, whose values are now usual and now not.
SCENARIO(varying_types) {
  const auto record = [](std::optional<int> number, const std::optional<std::string>& text,
                         std::optional<Fruit> fruit, Int128 large, Uint128 huge, long double real) {
    LOOKBACK_CONTEXT("number", number);
    LOOKBACK_SPAN("span", "pair", std::pair(1, 2), "number", number, "text", text, "fruit", fruit,
                  "large", large, "huge", huge, "real", real);
  };
  const auto lowest = static_cast<Int128>(Uint128{1} << 127);
  record(3, "t", Fruit::pear, INT64_MIN, UINT64_MAX, 0.1L);
  record({}, {}, {}, lowest, ~Uint128{}, -1.25e4000L);
  record({}, "", Fruit::apple, Int128{INT64_MAX} + 1, 0, 1e-4000L);
  for (const int number : {1, 2}) LOOKBACK_EVENT("inline", "number", std::optional(number));
  LOOKBACK_EVENT("inline", "number", std::optional<int>());
}

SCENARIO(wide_text) {
  const wchar_t* const pointer = L"größe 😀";
  const wchar_t* const none = nullptr;
  const char32_t full[] = {U'€', U'b'};
  const char16_t broken[] = {0xD800, u'a', 0xDC00, 0};
  LOOKBACK_CONTEXT("context", pointer);
  LOOKBACK_EVENT("wide", "pointer", pointer, "none", none, "string", std::wstring(pointer), "utf8",
                 u8"größe", "view", std::u8string_view(u8"ö"), "utf16", u"😀", "full", full,
                 "broken", broken, "empty", std::u16string());
  LOOKBACK_EVENT("long", "fits", std::wstring(2000, L'ö'), "cut", std::wstring(100'000, L'€'));
  LOOKBACK_LOG(info, "{:>4}|{:.2}|{:p}|{:#x}", L"ab", u8"pear", pointer, u"x");
  const wchar_t unended[] = {L'ö', L'€'};
  LOOKBACK_PRINTF(info, "%ls|%.4ls|%.5ls|%lc|%d", pointer, unended, unended, wint_t{L'€'}, 7);
}

SCENARIO(nested_formats) {
  LOOKBACK_LOG(info, "[{:>{}}] {:.{}f} {:{}.{}}|", 7, 4, 2.5, 2, "pear", 3U, std::size_t{2});
  LOOKBACK_LOG(info, "{0:0{1}x} {0:0{2}x} {3:.{2}f}", 255, 4, 0, 2.75);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat"
#pragma GCC diagnostic ignored "-Wformat-extra-args"
  LOOKBACK_PRINTF(info, "%b %#06b %Id %Zu %S %C %llf %d", 5U, 2U, 3, sizeof(int), L"s", L'c', 0.5L,
                  9);
#pragma GCC diagnostic pop
}

}  // namespace
}  // namespace scenario
