// Parses LOOKBACK_PROFILE, a list such as "-samples, threshold=100us".
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "settings/channel_list.hpp"

namespace lookback::settings {

// By ring::Part: the word in the list, and the record that the part writes.
struct PartNames {
  std::string_view word;
  std::string_view record;
};
inline constexpr std::array<PartNames, ring::kParts> kPartNames{{{"usage", "lookback.usage"},
                                                                 {"waits", "lookback.wait"},
                                                                 {"samples", "lookback.sample"},
                                                                 {"crash", "lookback.death"},
                                                                 {"outliers", "lookback.outlier"}}};
inline constexpr std::uint32_t kAllParts = (1U << ring::kParts) - 1;

// By either name, in any letter case.
inline std::optional<ring::Part> part_named(std::string_view name) noexcept {
  for (std::uint8_t index = 0; index < ring::kParts; ++index) {
    if (choose(name, {kPartNames[index].word, kPartNames[index].record})) return ring::Part{index};
  }
  return std::nullopt;
}

struct ProfileItems {
  static constexpr std::uint32_t kHighestRate = 10'000;
  static constexpr std::uint64_t kLeastThreshold = 1'000;  // in nanoseconds
  static constexpr std::uint64_t kMostThreshold = 4'000'000'000;

  // Goes on after a mistake, and returns the first.
  std::optional<Problem> parse(std::string_view list) noexcept {
    std::optional<Problem> first;
    while (!list.empty()) {
      const std::string_view item =
          filter::trim(filter::take_while(list, [](char c) { return c != ','; }));
      filter::take(list, ',');
      const std::string_view cause = item.empty() ? "" : apply(item);
      if (!cause.empty() && !first) first = Problem{item, cause};
    }
    return first;
  }

  std::uint32_t on = 0;
  std::uint32_t sample_rate = 99;
  ring::Nanos threshold = std::chrono::milliseconds(1);

 private:
  // Returns what is wrong with the item, if anything.
  std::string_view apply(std::string_view item) noexcept {
    if (const auto all = choose(item, {"off 0 no false none", "on 1 yes true all"})) {
      on = *all != 0 ? kAllParts : 0;
      return {};
    }
    const bool is_off = filter::take(item, '-');
    filter::take(item, '+');
    const std::string_view name = filter::take_while(item, [](char c) { return c != '='; });
    const bool has_value = filter::take(item, '=');
    if (!is_off && choose(name, {"threshold"})) return set_threshold(filter::trim(item));
    const std::optional<ring::Part> part = part_named(name);
    if (!part) return "is not usage, waits, samples=HZ, crash, outliers, threshold=T or off";
    if (has_value && (is_off || *part != ring::Part::samples)) return "takes no value";
    if (has_value) return set_rate(filter::trim(item));
    on = is_off ? on & ~bit_of(*part) : on | bit_of(*part);
    return {};
  }

  std::string_view set_threshold(std::string_view text) noexcept {
    const auto time = filter::parse_duration_ns(text);
    if (!time || *time < kLeastThreshold || *time > kMostThreshold)
      return "is not a time such as 100us or 5ms, from 1us to 4s";
    threshold = ring::Nanos(*time);
    return {};
  }

  std::string_view set_rate(std::string_view text) noexcept {
    const auto rate = filter::parse_size(filter::take_while(text, filter::is_digit));
    if (!rate || *rate > kHighestRate || !(text.empty() || choose(text, {"hz"})))
      return "is not a number of samples a second, up to 10000";
    if (*rate != 0) sample_rate = static_cast<std::uint32_t>(*rate);
    on = *rate != 0 ? on | bit_of(ring::Part::samples) : on & ~bit_of(ring::Part::samples);
    return {};
  }
};

}  // namespace lookback::settings
