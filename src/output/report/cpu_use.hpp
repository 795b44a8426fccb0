// How much CPU time each process used and when, from the best that a trace has.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string_view>
#include <vector>

#include "state/observer.hpp"

namespace lookback::output::report {

class CpuUse {
 public:
  static constexpr std::size_t kBins = 400;

  explicit CpuUse(Source::Extent extent) : extent_(extent) {}

  // Takes the intervals of state::read_intervals(), with scheduling.
  void take(const state::Interval& interval);

  struct Total {
    Duration time;
    std::string_view basis;  // "switches", "usage" or "samples"; empty if there is none
  };
  // Takes a model::process_key().
  [[nodiscard]] Total of(std::uint32_t process) const;
  // Usage and samples tell how much a thread ran, but only roughly when.
  [[nodiscard]] bool is_exact() const { return !bins_[kSwitches].empty(); }
  // The CPUs that were busy in each equal part of the extent. Empty if nothing tells.
  [[nodiscard]] std::vector<double> busy() const;

 private:
  // The most exact first.
  enum Basis : std::uint8_t { kSwitches, kUsage, kSamples, kBases };

  void add(const Record& record, Basis basis, Time from, Time until, Duration running);

  Source::Extent extent_;
  std::map<std::uint32_t, std::array<Duration, kBases>> totals_;
  std::array<std::vector<double>, kBases> bins_;  // in nanoseconds
};

}  // namespace lookback::output::report
