#include "analysis/finding.hpp"

#include <algorithm>

namespace lookback::analysis {
namespace {

// A fault costs about a microsecond, so fewer or rarer ones than this explain little.
constexpr std::uint64_t kFewestFaults = 100;
constexpr Duration kRarestFaults = std::chrono::microseconds(25);

// `activity` has a part.
const SpanPart& part_of_excess(const Activity& activity, const Activity& base, State state) {
  const auto excess = [&](const SpanPart& part) {
    const auto same = std::ranges::find(base.parts, part.path, &SpanPart::path);
    return part.time[state] - (same != base.parts.end() ? same->time[state] : Duration{});
  };
  return *std::ranges::max_element(activity.parts, {}, excess);
}

// The wait that accounts for most of the excess in a state, unless even that is little of it.
std::optional<WaitTotal> main_wait(const Activity& activity, const Activity& base, State state) {
  const bool is_running = state == State::running;
  const auto time_in = [&](const WaitTotal& wait) {
    if (is_running) return wait.on_cpu;
    return wait.object.state() == state ? wait.total : Duration{};
  };
  const auto excess = [&](const WaitTotal& wait) {
    const auto usual = std::ranges::find_if(base.waits, [&wait](const WaitTotal& each) {
      return each.object.call == wait.object.call && each.function == wait.function;
    });
    return time_in(wait) -
           (usual != base.waits.end() && state == State::blocked ? time_in(*usual) : Duration{});
  };
  const auto wait = std::ranges::max_element(activity.waits, {}, excess);
  const Duration whole = activity.time[state] - base.time[state];
  const Duration least = is_running ? whole / 2 : state == State::blocked ? whole / 5 : Duration{};
  if (wait == activity.waits.end() || excess(*wait) <= std::max(least, {})) return std::nullopt;
  return *wait;
}

Finding largest_excess(const Activity& activity, const Activity& base) {
  if (activity.parts.empty()) return {};
  const State state = std::ranges::max(
      kStates, {}, [&](State each) { return activity.time[each] - base.time[each]; });
  const SpanPart& part = part_of_excess(activity, base, state);
  Finding finding{state, activity.time[state], part.path, part.time[state]};
  const std::uint64_t faults = activity.page_faults.total;
  finding.by_page_faults = state == State::faulting ||
                           ((state == State::running || state == State::unknown) &&
                            faults >= 2 * base.page_faults.total + kFewestFaults &&
                            faults >= static_cast<std::uint64_t>(finding.time / kRarestFaults));
  finding.wait = main_wait(activity, base, state);
  return finding;
}

}  // namespace

Finding finding_for(const Activity& activity, const Activity& base, bool is_open) {
  const auto wait = std::ranges::find(activity.waits, activity.last_awaited, &WaitTotal::object);
  if (!is_open || wait == activity.waits.end()) return largest_excess(activity, base);
  return {.state = activity.last_state,
          .time = activity.time[activity.last_state],
          .path = activity.last_path,
          .time_in_path = activity.time[activity.last_state],
          .wait = *wait};
}

const Hold* main_hold(const Finding& finding) {
  if (!finding.wait || finding.wait->holds.empty()) return nullptr;
  const Hold& hold = finding.wait->holds.front();
  return finding.state != State::running && hold.total >= finding.wait->total / 4 ? &hold : nullptr;
}

}  // namespace lookback::analysis
