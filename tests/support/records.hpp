// What `print --json` and `tail --json` write, and the accounts that it adds up to.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json.hpp>

namespace lookback::testing {

using Json = nlohmann::json;
using Records = std::vector<Json>;

// These throw on what isn't JSON in valid UTF-8.
[[nodiscard]] Json parse_json(std::string_view text);
[[nodiscard]] Records parse_records(std::string_view lines);

[[nodiscard]] Records named(const Records& records, std::string_view name);
// Throws unless exactly one has that name.
[[nodiscard]] Json only(const Records& records, std::string_view name);
[[nodiscard]] std::vector<std::string> names_of(const Records& records);
// The value at a pointer such as "/fields/rows" in each record, or null, as a JSON array.
[[nodiscard]] Json column(const Records& records, const std::string& pointer);

struct Account {
  [[nodiscard]] std::uint64_t written() const { return read + lost; }
  [[nodiscard]] std::uint64_t lost_to(const std::string& cause) const;

  std::uint64_t read = 0;  // leaves out the records that Lookback writes about itself
  std::uint64_t lost = 0;
  std::map<std::string, std::uint64_t> lost_by_cause;
};

struct Totals : Account {
  explicit Totals(const Records& records);

  // A loss in a shared lane belongs to no thread, and is under the tid that its record gives.
  std::map<std::uint64_t, Account> threads;
};

}  // namespace lookback::testing
