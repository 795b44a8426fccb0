// The kernel's records and the program's own are on one clock, and its addresses have names.
#include "profiler/fixture.hpp"

namespace lookback::testing {
namespace {

constexpr std::int64_t kToleranceNs = 20'000;

struct Interval {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};
using Intervals = std::vector<Interval>;

std::int64_t time_of(const Json& record) { return record["time_ns"]; }

Intervals spans_of(const Records& records, const std::string& name) {
  Intervals spans;
  for (const Json& end : named(records, name)) {
    if (end["kind"] != "end") continue;
    spans.push_back({time_of(end) - end["duration_ns"].get<std::int64_t>(), time_of(end)});
  }
  return spans;
}

// From each switch to one of `states`, to the next switch.
Intervals times_in(const Records& records, const Names& states) {
  const Records switches = named(records, "lookback.sched");
  Intervals found;
  for (std::size_t at = 1; at < switches.size(); ++at) {
    if (std::ranges::count(states, switches[at - 1]["fields"]["state"].get<std::string>()) != 0) {
      found.push_back({time_of(switches[at - 1]), time_of(switches[at])});
    }
  }
  return found;
}

// Whether one of `sorted`, widened by `margin` at each end, holds all of `inner`.
bool is_within(const Intervals& sorted, Interval inner, std::int64_t margin) {
  const auto outer = std::ranges::lower_bound(sorted, inner.end - margin, {}, &Interval::end);
  return outer != sorted.end() && outer->begin - margin <= inner.begin;
}

using Timeline = Profiler;

// PROFILER_TEST_SECONDS spreads the same rounds over a long recording.
TEST_F(Timeline, SamplesAndSwitchesFallInsideTheRightSpans) {
  SKIP_WITHOUT_PERF();
  constexpr int kRounds = 250;
  const char* const seconds = std::getenv("PROFILER_TEST_SECONDS");
  const long pause = seconds != nullptr ? std::stol(seconds) * 1'000'000 / kRounds : 1000;
  record({"--sample", "4999", "--sample-stack", "1k", "--sched"},
         {program("spans"), "rounds", std::to_string(kRounds), std::to_string(pause)});
  const Records all = print("t", {"--filter", "pid == tid"});

  for (const std::string name : {"parse", "store"}) {
    const Intervals spans = spans_of(all, name);
    const Records working = inside(all, "work::" + name);
    EXPECT_GT(working.size(), 50U);
    for (const Json& each : working) {
      ASSERT_TRUE(is_within(spans, {time_of(each), time_of(each)}, kToleranceNs)) << each;
    }
  }

  const Intervals off_cpu = times_in(all, {"blocked", "preempted"});
  for (const Json& each : all) {
    if (each["kind"] != "begin" && each["kind"] != "end") continue;
    ASSERT_FALSE(is_within(off_cpu, {time_of(each), time_of(each)}, -kToleranceNs)) << each;
  }
  const Intervals naps = spans_of(all, "nap");
  // A nap that is over before the thread has left its CPU has no switch.
  EXPECT_GT(
      std::ranges::count_if(times_in(all, {"blocked"}),
                            [&](Interval each) { return is_within(naps, each, kToleranceNs); }),
      kRounds * 8 / 10);

  const std::string only_parse = profile({"--span", "parse", "--top", "1"});
  EXPECT_THAT(only_parse,
              ContainsRegex("\n *(100|9[0-9]|8[0-9])\\.[0-9]% .* (count_to|work::parse)"));
}

TEST_F(Timeline, SamplesMeetTheSpansOfAProcessWithItsOwnPidsAndClock) {
  SKIP_WITHOUT_PERF();
  const std::string contain = "unshare --map-root-user --pid --fork --time --monotonic 86400 ";
  if (!can_run(contain + "true")) GTEST_SKIP() << "namespaces are denied here";
  record({"--sample", "999", "--sample-stack", "1k"},
         {"/bin/sh", "-c", contain + "\"$0\" rounds 150 1000", program("spans")});
  const Records all = print("t");
  const Intervals spans = spans_of(all, "parse");
  const Json span = named(all, "parse").at(0);
  const Records working = inside(all, "work::parse");
  EXPECT_GT(working.size(), 5U);
  for (const Json& each : working) {
    ASSERT_EQ(each["pid"], span["pid"]);
    ASSERT_EQ(each["tid"], span["tid"]);
    ASSERT_TRUE(is_within(spans, {time_of(each), time_of(each)}, kToleranceNs)) << each;
  }
}

TEST_F(Timeline, ThreadsThatShareOneCpuPreemptEachOther) {
  SKIP_WITHOUT_PERF();
  record({"--sched"}, {"taskset", "-c", std::to_string(sched_getcpu()), "/bin/sh", "-c",
                       R"("$0" 3 & "$0" 3; wait)", program("split")});
  std::map<int, Records> threads;
  for (const Json& each : print("t")) {
    if (each.value("process", "") == "profiled_split") threads[each["tid"]].push_back(each);
  }
  ASSERT_THAT(threads, SizeIs(2));
  const Intervals others = times_in(threads.rbegin()->second, {"running"});
  for (const Interval& running : times_in(threads.begin()->second, {"running"})) {
    EXPECT_FALSE(is_within(others, {running.begin, running.begin}, -1));
  }
  for (const auto& [tid, records] : threads) {
    EXPECT_THAT(times_in(records, {"preempted"}), SizeIs(::testing::Ge(2)));
    EXPECT_THAT(named(records, "lookback.exit"), SizeIs(1));
  }
}

class CodeContexts : public Profiler {
 protected:
  void SetUp() override {
    if (__GLIBC_MINOR__ < 35) GTEST_SKIP() << "modules are found only from glibc 2.35 on";
  }

  // Gives the buffer that it leaves.
  std::string leave_buffer(const Arguments& command, const std::string& contexts) const {
    EXPECT_EQ(run(command, {{"LOOKBACK_KEEP", "always"}, {"LOOKBACK_CONTEXT", contexts}}).status,
              0);
    return buffer_files().at(0);
  }
};

TEST_F(CodeContexts, CallerIsTheSitesFunctionAndLine) {
  record({"--context", "caller"}, {program("spans"), "deep"});
  const Json event = only(print("t"), "noted");
  EXPECT_THAT(stack_of(event), ElementsAre("work::note"));
  EXPECT_THAT(event["context"], SizeIs(1));
  EXPECT_FALSE(event.contains("truncated"));
  EXPECT_THAT(lookback({"print", "t"}).out,
              HasSubstr("work::note (spans.cpp:" + event["fields"]["line"].dump() + ")"));
}

TEST_F(CodeContexts, StackInADeadBufferIsNamedThroughUnloadedPlugins) {
  const Records events = named(
      print(leave_buffer({program("spans"), "sites", program("first"), program("other")}, "stack")),
      "noted");
  ASSERT_THAT(events, SizeIs(2));
  EXPECT_THAT(stack_of(events[0]), Contains("main"));
  EXPECT_EQ(stack_of(events[0]).at(0), "work::note");
  EXPECT_EQ(stack_of(events[0]).at(1), "first::inside");
  EXPECT_EQ(stack_of(events[1]).at(1), "other::inside");
}

TEST_F(CodeContexts, DeepStackIsMarked) {
  const Json event = only(print(leave_buffer({program("spans"), "deep"}, "caller,stack")), "noted");
  EXPECT_THAT(stack_of(event), Contains("work::descend").Times(::testing::Ge(29)));
  EXPECT_TRUE(event.value("truncated", false));
}

TEST_F(CodeContexts, BufferNeedsTheSameBinaryAndATraceNeedsNone) {
  const std::string buffer =
      leave_buffer({program("spans"), "sites", install(program("first"), "plugin.so")}, "stack");
  ASSERT_EQ(lookback({"snapshot", buffer, "-o", "t"}).status, 0);
  install(program("other"), "plugin.so");
  EXPECT_THAT(stack_of(only(print(buffer), "noted")).at(1), StartsWith("plugin.so+0x"));
  EXPECT_EQ(stack_of(only(print("t"), "noted")).at(1), "first::inside");
}

}  // namespace
}  // namespace lookback::testing
