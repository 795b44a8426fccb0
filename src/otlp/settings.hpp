// What `-o` and OpenTelemetry's variables say about an export. Mistakes throw UsageError.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::otlp {

enum class Signal : std::uint8_t { traces, logs };
inline constexpr std::array kSignals{Signal::traces, Signal::logs};

// "span" or "log record".
std::string_view noun_of(Signal signal);

enum class Encoding : std::uint8_t { protobuf, json };

using Pairs = std::map<std::string, std::string>;

struct SignalSettings {
  bool is_on = true;
  Encoding encoding = Encoding::json;
  std::size_t batch_size = 0;
  Duration delay{};  // the longest that `tail` lets a batch fill

  // The rest is for HTTP.
  std::string url{};
  Pairs headers{};
  Duration timeout{};  // of a batch, with its retries
  bool is_compressed = false;
  std::string certificate{};
  std::string client_certificate{};
  std::string client_key{};
};

struct Settings {
  [[nodiscard]] const SignalSettings& of(Signal signal) const {
    return signals.at(static_cast<std::size_t>(signal));
  }

  std::optional<std::string> path;  // empty for HTTP; "-" is standard output
  Pairs resource;
  std::array<SignalSettings, kSignals.size()> signals;
};

// Null for a variable that is not set.
using Variables = std::function<const char*(const char* name)>;

Settings read_settings(const std::optional<std::string>& output, const Variables& variables);

}  // namespace lookback::otlp
