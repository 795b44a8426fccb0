// A point in a trace as people name it: the T of --since and --until.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

#include <lookback/record.hpp>

namespace lookback::stream {

struct Moment {
  enum class Anchor : std::uint8_t {
    epoch,         // a date and time
    first_record,  // `2s`
    last_record,   // `-2s`; the offset is negative
    midnight,      // a time of day, on the day of the trace
  };

  Anchor anchor = Anchor::epoch;
  Duration offset{};
  std::optional<std::chrono::seconds> zone{};  // east of UTC, of a time of day; local if absent

  static Moment at(Time time) { return {Anchor::epoch, time.time_since_epoch()}; }

  bool operator==(const Moment&) const = default;
};

// Takes `2s`, `-2s`, `2026-12-25T09:30:00.5Z`, `2026-12-25 09:30`, `2026-12-25` and `09:30:00.5`,
// and also `now`, `10min ago`, `today` and `yesterday 14:05`. Without a zone the time is local.
// Throws UsageError with the cause for anything else.
Moment parse_moment(std::string_view text, Time now = std::chrono::system_clock::now());

// The time that `moment` means in a trace of this extent. Throws UsageError for a time of day that
// the local clock skipped.
Time resolve(const Moment& moment, const Source::Extent& extent);

}  // namespace lookback::stream
