// How one reading of usage is shared out.
#include <gtest/gtest.h>

#include "analysis/usage_split.hpp"

namespace lookback::testing {
namespace {

using namespace std::chrono_literals;
using analysis::State;
using Slices = std::vector<analysis::UsageSlice>;

Slices split(Slices slices, Duration running, Duration queued, Duration system = {},
             std::uint64_t minor_faults = 0, std::uint64_t major_faults = 0) {
  split_usage({{}, {}, running, system, queued, major_faults + 1, minor_faults, major_faults},
              slices);
  return slices;
}

TEST(UsageSplit, TheSilenceGetsTheTimeOffTheCpu) {
  const Slices slices = split({{1ms, false}, {50ms, false}}, 11ms, 10ms);
  EXPECT_EQ(slices[0].time[State::running], 1ms);
  EXPECT_EQ(slices[1].time[State::running], 10ms);
  EXPECT_EQ(slices[1].time[State::preempted], 10ms);
  EXPECT_EQ(slices[1].time[State::blocked], 30ms);
}

TEST(UsageSplit, ARecordedWaitAccountsForItsOwnTime) {
  const Slices slices = split({{20ms, false}, {50ms, true}}, 20ms, 0ms);
  EXPECT_EQ(slices[0].time[State::running], 20ms);
  EXPECT_EQ(slices[1].time.sum(), 0ms);
}

TEST(UsageSplit, ACallIsNotBlamedForTheTimeThatItsThreadHadNoCpu) {
  EXPECT_EQ(split({{1ms, false}, {50ms, true}}, 1ms, 48ms)[1].time[State::preempted], 48ms);
  EXPECT_EQ(split({{1ms, false}, {50ms, true}}, 41ms, 0ms)[1].time[State::running], 40ms);
}

TEST(UsageSplit, OnlyManyFaultsMakeTheKernelsTimeFaulting) {
  EXPECT_EQ(split({{50ms, false}}, 50ms, 0ms, 40ms, 30'000)[0].time[State::faulting], 40ms);
  EXPECT_EQ(split({{50ms, false}}, 50ms, 0ms, 40ms, 30)[0].time[State::faulting], 0ms);
  EXPECT_EQ(split({{50ms, false}}, 5ms, 0ms, 0ms, 0, 20)[0].time[State::faulting], 45ms);
}

}  // namespace
}  // namespace lookback::testing
