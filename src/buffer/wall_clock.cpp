#include "buffer/wall_clock.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "ring/wall_clock.hpp"

namespace lookback::buffer {
namespace {

// Keeps the sums and differences of times from a damaged buffer from overflowing.
bool is_plausible(ring::Nanos time) {
  constexpr ring::Nanos kLongest = std::chrono::hours(24 * 365 * 100);
  return time > -kLongest && time < kLongest;
}

// A kernel without time namespaces has neither link.
bool shares_our_clocks(std::uint32_t pid) {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/ns/time", error) ==
         std::filesystem::read_symlink(fmt::format("/proc/{}/ns/time", pid), error);
}

// So that every reader gives a record the same date, whatever the noise of its own reading.
ring::Nanos rounded(ring::Nanos change) {
  return std::chrono::round<std::chrono::milliseconds>(change);
}

}  // namespace

ring::Nanos suspended_since(const std::vector<Suspend>& suspends, ring::Nanos time) {
  std::uint64_t sum = 0;
  for (const Suspend& suspend : suspends) {
    if (time < suspend.end) sum += static_cast<std::uint64_t>(suspend.length.count());
  }
  return ring::Nanos(sum % (1ULL << 61));
}

Dating Dating::of(const ring::Header& header) {
  const ring::WallClock& clock = header.wall_clock;
  Dating dating{header.identity.epoch_offset, {}, clock.slept.load()};
  const ring::Nanos offset = clock.epoch_offset.load();
  dating.knows_slept = offset != ring::Nanos(0) && is_plausible(offset) &&
                       is_plausible(dating.epoch_offset) && is_plausible(dating.slept);
  if (!dating.knows_slept) return dating;
  if (std::chrono::abs(offset - dating.epoch_offset) > ring::kLeastClockChange)
    dating.epoch_offset = offset;
  for (const auto& noted : clock.suspends) {
    const Suspend suspend{noted.end.load(), noted.length.load()};
    if (suspend.length > ring::Nanos(0)) dating.suspends.push_back(suspend);
  }
  return dating;
}

void Dating::catch_up_with(std::uint32_t pid) {
  const auto now = ring::read_clock_offsets();
  if (!now || !is_plausible(epoch_offset) ||
      std::chrono::abs(now->epoch_offset - epoch_offset) <= ring::kLeastClockChange ||
      !shares_our_clocks(pid)) {
    return;
  }
  // Without `slept`, only on a machine that was never suspended is the change known to be a step.
  if (!knows_slept && now->slept > ring::kLeastClockChange) return;
  epoch_offset += rounded(now->epoch_offset - epoch_offset);
  if (knows_slept && now->slept > slept + ring::kLeastClockChange) {
    suspends.push_back({now->monotonic, rounded(now->slept - slept)});
    slept = now->slept;
  }
}

void Dating::catch_up_with(const Dating& later, ring::Nanos created) {
  if (!knows_slept || !later.knows_slept ||
      std::chrono::abs(later.epoch_offset - epoch_offset) <= ring::kLeastClockChange) {
    return;
  }
  const ring::Nanos between = later.slept - suspended_since(later.suspends, created) - slept;
  if (between > ring::kLeastClockChange) suspends.push_back({created, between});
  suspends.insert(suspends.end(), later.suspends.begin(), later.suspends.end());
  epoch_offset = later.epoch_offset;
  slept = later.slept;
}

}  // namespace lookback::buffer
