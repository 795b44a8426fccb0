// What a machine without hardware counters can't show: their attributes, and their messages as
// perf_event_open(2) lays them out.
#include <sys/prctl.h>

#include <bit>
#include <thread>

#include "base/bytes.hpp"
#include "profiler/fixture.hpp"
#include "sources/perf/samples.hpp"
#include "sources/perf/system.hpp"

namespace lookback::testing {
namespace {

using sources::decode_message;

constexpr std::uint64_t kPidAndTid = std::uint64_t{43} << 32 | 0x7FFF'FFF0;  // no such process
constexpr int kRegisterCount = std::popcount(sources::kRegisterMask);

perf_event_attr cycles_with_stacks() {
  perf_event_attr attributes = sources::sampling_attributes({.event = SampleEvent::cycles});
  sources::set_frequency(attributes, 999);
  sources::ask_for_stacks(attributes, 16);
  return attributes;
}

std::vector<std::byte> message_of(std::uint32_t type, std::uint16_t misc,
                                  const std::vector<std::uint64_t>& words) {
  base::ByteBuffer out;
  out.put(perf_event_header{type, misc, static_cast<std::uint16_t>(8 + 8 * words.size())});
  for (const std::uint64_t word : words) out.put(word);
  return {out.bytes().begin(), out.bytes().end()};
}

std::vector<std::byte> precise_sample() {
  // Instruction, thread, time, data address, CPU and period.
  std::vector<std::uint64_t> words{0x401000, kPidAndTid, 5000, 0x602000, 3, 70'000};
  const auto add_registers = [&](std::uint64_t first) {
    words.push_back(PERF_SAMPLE_REGS_ABI_64);
    for (int at = 0; at < kRegisterCount; ++at) words.push_back(first++);
  };
  words.insert(words.end(), {3, PERF_CONTEXT_USER, 0x401000, 0x402000});
  add_registers(0x100);
  words.insert(words.end(), {16, 0xAA, 0xBB, 8});  // room for the stack, of which half is filled
  add_registers(0x200);
  return message_of(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_EXACT_IP, words);
}

TEST(Counters, AreAskedForPreciseAddressesAndRegisters) {
  const perf_event_attr attributes = cycles_with_stacks();
  EXPECT_EQ(attributes.type, PERF_TYPE_HARDWARE);
  EXPECT_EQ(+attributes.precise_ip, 2);
  EXPECT_TRUE(attributes.freq && attributes.exclude_kernel && attributes.use_clockid);
  EXPECT_EQ(attributes.sample_freq, 999U);
  EXPECT_EQ(attributes.clockid, CLOCK_MONOTONIC);
  EXPECT_EQ(attributes.sample_type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                        PERF_SAMPLE_ADDR | PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD |
                                        PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                                        PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_CALLCHAIN);
  for (const auto& [event, counter] :
       {std::pair(SampleEvent::cycles, PERF_COUNT_HW_CPU_CYCLES),
        std::pair(SampleEvent::instructions, PERF_COUNT_HW_INSTRUCTIONS),
        std::pair(SampleEvent::cache_misses, PERF_COUNT_HW_CACHE_MISSES),
        std::pair(SampleEvent::branch_misses, PERF_COUNT_HW_BRANCH_MISSES)}) {
    EXPECT_EQ(sources::sampling_attributes({.event = event}).config, counter);
  }
}

TEST(Counters, PrecisionIsGivenUpStepByStep) {
  perf_event_attr attributes = cycles_with_stacks();
  std::vector<int> tried;
  while (sources::ask_for_less(attributes, EOPNOTSUPP)) tried.push_back(attributes.precise_ip);
  EXPECT_THAT(tried, ElementsAre(1, 0));
}

TEST(Counters, SampleIsDecodedAndNoShorterPartOfIt) {
  const std::vector<std::byte> bytes = precise_sample();
  const auto message = decode_message(bytes, cycles_with_stacks());
  ASSERT_TRUE(message);
  const auto& sample = std::get<sources::PerfSample>(message->what);
  EXPECT_THAT(sample.stack, SizeIs(8));
  EXPECT_THAT(sample.return_addresses, ElementsAre(0x402000));
  EXPECT_EQ(sample.user_registers.at(1), 0x101U);
  EXPECT_EQ(sample.event_registers.at(1), 0x201U);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(decode_message(std::span(bytes).first(size), cycles_with_stacks())) << size;
  }
}

TEST(Processes, AreSeenToRunWhateverTheirNames) {
  std::thread([] {
    prctl(PR_SET_NAME, "two\nlines");
    EXPECT_TRUE(sources::is_running(gettid()));
  }).join();
}

TEST(Cpus, AreReadFromTheKernelsLists) {
  EXPECT_THAT(sources::cpus_in("0-2,8,10-11"), ElementsAre(0, 1, 2, 8, 10, 11));
  EXPECT_THAT(sources::cpus_in("0-"), IsEmpty());
}

using Rings = Profiler;

// The list of CPUs is replaced in a mount namespace of the test's own.
TEST_F(Rings, AreMadeForOnlineCpusAndOneThatComesLaterIsReported) {
  SKIP_WITHOUT_PERF();
  write_file(work_folder() / "online", "0\n");
  const std::string replace = "mount --bind online /sys/devices/system/cpu/online";
  if (!can_run("unshare -m " + replace)) GTEST_SKIP() << "namespaces can't be made here";
  const Outcome recorded = run({"unshare", "-m", "sh", "-c", replace + R"( && exec "$@")", "sh",
                                command_path(), "record", "-o", "t", "--sched", "--", "sh", "-c",
                                "grep -c perf_event /proc/$PPID/maps; echo 0-1 > online"});
  EXPECT_EQ(recorded.out, "2\n") << "one ring for mappings and one for switches";
  EXPECT_THAT(recorded.err, HasSubstr("a CPU came online"));
}

using KernelMessages = Profiler;

TEST_F(KernelMessages, PreciseSampleThrottleAndLossReachTheTrace) {
  sources::Recording recording;
  recording.epoch_offset = Duration(1'000'000);
  sources::Tasks tasks(recording);
  sources::Samples samples(SampleEvent::cycles, tasks);
  const std::unique_ptr<Sink> trace = create_trace(work_folder() / "t");
  for (const auto& bytes :
       {precise_sample(), message_of(PERF_RECORD_THROTTLE, 0, {6000, 1, 1, kPidAndTid, 6000, 3}),
        message_of(PERF_RECORD_LOST_SAMPLES, 0, {12, kPidAndTid, 7000, 3})}) {
    const sources::PerfMessage message = decode_message(bytes, cycles_with_stacks()).value();
    if (const auto* const lost = std::get_if<sources::PerfLost>(&message.what))
      tasks.emit_loss(message, *lost, sources::Tasks::Writer::kernel, *trace);
    samples.take(message, *trace);
  }
  trace->finish();

  const Records all = print("t");
  Json sample = only(all, "lookback.sample");
  EXPECT_EQ(sample["time_ns"], 1'005'000);
  EXPECT_EQ(sample["tid"], 43);
  EXPECT_THAT(sample["fields"]["registers"], AllOf(SizeIs(kRegisterCount), Contains("0x200")));
  sample["fields"].erase("registers");
  EXPECT_EQ(sample["fields"], parse_json(R"({"on": "cycles", "period": 70000, "cpu": 3,
      "address": "0x602000", "ip": "0x401000", "precise": true})"));
  EXPECT_EQ(only(all, "lookback.throttled")["fields"]["cpu"], 3);
  EXPECT_EQ(Totals(all).lost, 12U);
  const Outcome shown = lookback({"profile", "t"});
  EXPECT_THAT(shown.out, StartsWith("1 sample on cycles: 70,000"));
  EXPECT_THAT(shown.err, HasSubstr("throttled"));
}

TEST_F(KernelMessages, ThreadHasNoStateBetweenItsEndAndTheNextWithItsId) {
  constexpr std::uint32_t kPid = 0x7FFF'FFF0;
  sources::Recording recording;
  sources::Tasks tasks(recording);
  tasks.record_switches();
  const std::unique_ptr<Sink> trace = create_trace(work_folder() / "t");
  tasks.take({1000, kPid, kPid, 0, sources::PerfExit{}}, *trace);
  tasks.take({2000, kPid, kPid, 0, sources::PerfSwitch{.out = true}}, *trace);
  tasks.take({3000, kPid, kPid, 0, sources::PerfFork{kPid + 1, kPid + 1}}, *trace);
  tasks.take({4000, kPid, kPid, 0, sources::PerfSwitch{}}, *trace);
  trace->finish();

  const Records all = print("t");
  ASSERT_THAT(names_of(all), ElementsAre("lookback.exit", "lookback.sched"));
  EXPECT_EQ(all[1]["fields"]["state"], "running");
}

}  // namespace
}  // namespace lookback::testing
