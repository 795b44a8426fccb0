#include "analysis/usage_split.hpp"

#include <algorithm>

namespace lookback::analysis {
namespace {

// The kernel counts faults and its own time, but not the time of faults. A fault takes from a
// fraction of this, to about this on a virtual machine, so no more is put down to each.
constexpr Duration kSlowestMinorFault = std::chrono::microseconds(20);
constexpr std::uint64_t kFewestMinorFaults = 100;

}  // namespace

Duration share_of(Duration amount, Duration part, Duration whole) {
  if (part >= whole) return amount;
  const long double ratio =
      static_cast<long double>(part.count()) / static_cast<long double>(whole.count());
  return Duration(static_cast<Duration::rep>(static_cast<long double>(amount.count()) * ratio));
}

void split_usage(const model::Usage& usage, std::span<UsageSlice> slices) {
  Duration in_waits{};
  Duration elsewhere{};
  UsageSlice* longest = nullptr;
  for (UsageSlice& slice : slices) {
    (slice.is_wait ? in_waits : elsewhere) += slice.length;
    if (!slice.is_wait && (longest == nullptr || slice.length > longest->length)) longest = &slice;
  }
  const Duration running = std::min(usage.running, in_waits + elsewhere);
  const Duration queued = std::min(usage.queued, in_waits + elsewhere - running);
  const Duration running_in_waits = std::max(running - elsewhere, {});
  const Duration off = std::max(elsewhere - running, {});
  // What is left of the time in the run queue was inside waits, after their wake-up.
  const Duration queued_in_waits = std::max(queued - off, {});
  const Duration minor =
      usage.minor_faults < kFewestMinorFaults
          ? Duration{}
          : std::min(usage.system,
                     kSlowestMinorFault * static_cast<Duration::rep>(usage.minor_faults));
  const bool sleeps_for_faults =
      usage.major_faults != 0 && 2 * usage.major_faults >= usage.voluntary_switches;

  if (longest != nullptr && longest->length <= elsewhere / 2) longest = nullptr;
  const Duration off_in_longest = longest != nullptr ? std::min(off, longest->length) : Duration{};
  const Duration others = elsewhere - (longest != nullptr ? longest->length : Duration{});
  for (UsageSlice& slice : slices) {
    ByState& time = slice.time;
    if (slice.is_wait) {
      time[State::running] = share_of(running_in_waits, slice.length, in_waits);
      time[State::preempted] = share_of(queued_in_waits, slice.length, in_waits);
      continue;
    }
    const Duration own_off =
        &slice == longest
            ? off_in_longest
            : std::min(share_of(off - off_in_longest, slice.length, others), slice.length);
    time[State::preempted] = share_of(own_off, queued, off);
    time[sleeps_for_faults ? State::faulting : State::blocked] = own_off - time[State::preempted];
    const Duration faulting =
        minor != Duration{} ? share_of(slice.length - own_off, minor, running) : Duration{};
    time[State::faulting] += faulting;
    time[State::running] = slice.length - own_off - faulting;
  }
}

}  // namespace lookback::analysis
