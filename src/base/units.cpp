#include "base/units.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <ctime>
#include <vector>

#include "base/digits.hpp"

namespace lookback::base {
namespace {

struct TimeUnit {
  std::string_view name;
  std::uint64_t nanoseconds;
  std::uint64_t from;  // the shortest duration that is shown in this unit, once rounded
};

constexpr std::uint64_t kSecond = 1'000'000'000;
constexpr std::array<TimeUnit, 6> kTimeUnits{{{"ns", 1, 0},
                                              {"us", 1000, 1000},
                                              {"ms", 1'000'000, 999'500},
                                              {"s", kSecond, 999'500'000},
                                              {"h", 3600 * kSecond, 10'000 * kSecond},
                                              {"d", 86'400 * kSecond, 172'800 * kSecond}}};

}  // namespace

std::string size_text(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  std::string text = fmt::format("{:.1f}", value);
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return fmt::format("{} {}", text, kUnits[unit]);
}

void append_duration(ByteBuffer& out, Duration duration, Digits digits) {
  auto length = static_cast<std::uint64_t>(duration.count());
  if (duration < Duration{}) {
    out.put('-');
    length = -length;
  }
  const TimeUnit* unit = kTimeUnits.data();
  std::uint64_t per_unit = 1;
  if (digits == Digits::all) {
    while (unit->nanoseconds < kSecond && length >= unit[1].nanoseconds) ++unit;
    for (per_unit = unit->nanoseconds; per_unit > 1 && length % 10 == 0; per_unit /= 10)
      length /= 10;
  } else if (length >= unit[1].from) {
    while (unit != &kTimeUnits.back() && length >= unit[1].from) ++unit;
    const std::uint64_t thousandths = length / (unit->nanoseconds / 1000);
    per_unit = thousandths < 9'995 ? 100 : thousandths < 99'950 ? 10 : 1;
    length = (thousandths * per_unit + 500) / 1000;
  }
  append_decimal(out, length, per_unit);
  out.append(unit->name);
}

std::string duration_text(Duration duration, Digits digits) {
  ByteBuffer out;
  append_duration(out, duration, digits);
  return std::string(out.text());
}

std::string local_time_text(Time time, Date date) {
  const SplitTime split(time);
  const std::tm local = local_parts(split.seconds);
  return fmt::format("{}{:%H:%M:%S}.{:09}",
                     date == Date::shown ? fmt::format("{:%Y-%m-%d} ", local) : "", local,
                     split.nanoseconds);
}

std::string count_text(std::uint64_t count) {
  std::string text = std::to_string(count);
  for (std::size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, 1, ',');
  return text;
}

std::string count_text(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count_text(count), noun,
                     count == 1            ? ""
                     : noun.ends_with('s') ? "es"
                                           : "s");
}

std::string losses_text(const std::map<std::string, std::uint64_t>& losses) {
  std::uint64_t total = 0;
  std::vector<std::string> causes;
  for (const auto& [cause, count] : losses) {
    total += count;
    causes.push_back(fmt::format("{} {}", count_text(count), cause));
  }
  return total == 0 ? "none lost"
                    : fmt::format("{} lost ({})", count_text(total), fmt::join(causes, ", "));
}

}  // namespace lookback::base
