#include "capture/wording.hpp"

#include <fmt/format.h>

#include <array>

namespace lookback::capture {
namespace {

std::string with_unit(double value, std::string_view unit) {
  std::string text = fmt::format("{:.1f}", value);
  if (text.ends_with(".0")) text.resize(text.size() - 2);
  return fmt::format("{} {}", text, unit);
}

}  // namespace

std::string size_text(std::uint64_t bytes) {
  constexpr std::array kUnits{"B", "KiB", "MiB", "GiB", "TiB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kUnits.size(); ++unit) value /= 1024;
  return with_unit(value, kUnits[unit]);
}

std::string duration_text(Duration duration) {
  struct Unit {
    double ns;
    std::string_view name;
  };
  constexpr std::array<Unit, 6> kUnits{
      {{86400e9, "d"}, {3600e9, "h"}, {60e9, "min"}, {1e9, "s"}, {1e6, "ms"}, {1e3, "us"}}};
  const auto ns = static_cast<double>(duration.count());
  for (const Unit& unit : kUnits) {
    if (ns >= unit.ns) return with_unit(ns / unit.ns, unit.name);
  }
  return with_unit(ns, "ns");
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

}  // namespace lookback::capture
