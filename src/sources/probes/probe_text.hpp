// What the user writes after --probe and --usdt.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/schema.hpp>

namespace lookback::sources {

// "[KEY=]NAME[:TYPE]".
struct WantedValue {
  static constexpr std::string_view kResult = "ret";

  // Of "arg0", "arg1" and so on.
  [[nodiscard]] std::optional<std::size_t> position() const;

  std::string key;
  std::string name;
  std::optional<Field> type{};
};

// "[NAME=][FILE:]PATTERN[(VALUE,...)]". A USDT probe's pattern has a colon of its own.
struct WantedProbe {
  std::string text;  // as it was given
  std::string name{};
  std::string file{};
  std::string pattern{};
  std::optional<std::vector<WantedValue>> values{};
};

enum class ProbeKind : std::uint8_t { function, usdt };

// Each of `lists` has probes with commas between them. Throws UsageError.
std::vector<WantedProbe> parse_probes(ProbeKind kind, const std::vector<std::string>& lists);

}  // namespace lookback::sources
