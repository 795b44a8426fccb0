// What `export` and `tail` share for OTLP.
#pragma once

#include <fmt/format.h>

#include "base/units.hpp"
#include "cli/console.hpp"
#include "otlp/delivery.hpp"

namespace lookback::cli {

inline constexpr std::string_view kOtlpFormat = "otlp";

// Returns whether all was delivered.
inline bool report_receipt(const otlp::Receipt& receipt, const otlp::Settings& settings) {
  const auto text_of = [](const auto& counts) {
    return fmt::format("{} and {}", base::count_text(counts[0], noun_of(otlp::Signal::traces)),
                       base::count_text(counts[1], noun_of(otlp::Signal::logs)));
  };
  const bool is_whole = receipt.failed == decltype(receipt.failed){};
  if (!settings.path) {
    say(fmt::format(
        "sent {}{}", text_of(receipt.delivered),
        is_whole ? "" : fmt::format("; {} were not delivered", text_of(receipt.failed))));
  } else if (*settings.path != "-") {
    say(fmt::format("exported {} to {}", text_of(receipt.delivered), *settings.path));
  }
  return is_whole;
}

}  // namespace lookback::cli
