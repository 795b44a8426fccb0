// Keeps track of how the wall clock relates to CLOCK_MONOTONIC, in which records are timed.
//
// Two things change the difference between them. A step of the wall clock corrects a clock that was
// wrong, so the new difference applies to every record. A suspend stops CLOCK_MONOTONIC, so the new
// difference applies only to later records. CLOCK_BOOTTIME runs through a suspend and ignores a
// step, which tells the two apart. NTP's slewing moves all three clocks alike.
#pragma once

#include <optional>

#include "ring/system.hpp"

namespace lookback::ring {

// Smaller changes are ignored, so that the noise of a reading never moves a record's time.
inline constexpr Nanos kLeastClockChange = std::chrono::milliseconds(10);

struct ClockOffsets {
  Nanos monotonic;
  Nanos epoch_offset;  // CLOCK_REALTIME less CLOCK_MONOTONIC
  Nanos slept;         // CLOCK_BOOTTIME less CLOCK_MONOTONIC
};

// Returns nothing if the thread was interrupted in each of a few attempts.
inline std::optional<ClockOffsets> read_clock_offsets() noexcept {
  const KeepErrno keep;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const Nanos boot = read_clock(CLOCK_BOOTTIME);
    const Nanos monotonic = read_clock();
    const Nanos real = read_clock(CLOCK_REALTIME);
    if (boot != Nanos(0) && read_clock(CLOCK_BOOTTIME) - boot < kLeastClockChange / 20) {
      return ClockOffsets{monotonic, real - monotonic, boot - monotonic};
    }
  }
  return std::nullopt;
}

// Notes a step or a suspend since the last call. Records from `since` on come after it. Of threads
// that race, the one that raises `slept` notes the suspend.
inline void note_wall_clock(WallClock& clock, Nanos since) noexcept {
  Nanos slept = clock.slept.load();
  Nanos offset = clock.epoch_offset.load();
  const std::optional<ClockOffsets> now = read_clock_offsets();
  if (!now) return;
  if (offset == Nanos(0)) {
    clock.slept.store(now->slept);
  } else if (now->slept > slept + kLeastClockChange &&
             clock.slept.compare_exchange_strong(slept, now->slept)) {
    auto& suspend = clock.suspends[clock.suspend_count.fetch_add(1) % kMaxSuspends];
    suspend.end.store(since);
    suspend.length.store(now->slept - slept);
  }
  if (std::chrono::abs(now->epoch_offset - offset) > kLeastClockChange) {
    clock.epoch_offset.compare_exchange_strong(offset, now->epoch_offset);
  }
}

}  // namespace lookback::ring
