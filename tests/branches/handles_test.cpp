#include <sys/wait.h>
#include <unistd.h>

#include <lookback/reader.hpp>
#include <lookback/tracer.hpp>

#include "base/bytes.hpp"
#include "branches/fixture.hpp"
#include "sources/branches/branch_records.hpp"
#include "sources/branches/hardware_branches.hpp"
#include "sources/perf/perf_messages.hpp"
#include "sources/perf/system.hpp"

namespace lookback::testing {
namespace {

std::size_t count_kind(const std::vector<TracerRecord>& records, BranchKind kind) {
  return static_cast<std::size_t>(std::ranges::count_if(records, [&](const TracerRecord& record) {
    return record.kind == Kind::branch && record.value == static_cast<std::uint64_t>(kind);
  }));
}

// A program that works once for each line, with 28 calls.
class BranchHandles : public Traced {
 protected:
  void SetUp() override {
    SKIP_UNLESS_STEPPABLE();
    if (sources::kernel_setting("yama/ptrace_scope").value_or(0) > 0 && geteuid() != 0) {
      GTEST_SKIP() << "Yama allows no attaching";
    }
  }

  Child serve(const std::string& name) {
    Child child = start({program(name), "serve"});
    child.read_line();
    return child;
  }

  static void work_once(Child& child) {
    child.write_line("");
    child.read_line();
  }

  static Tracer within_work(const Child& child, TracerBuffer buffer = {}) {
    return request_branches(TracerTarget::process(child.pid()), {.within = "work"},
                            std::move(buffer));
  }
};

TEST_F(BranchHandles, DrainPauseResumeAndRelease) {
  Child child = serve("plain");
  Tracer tracer = within_work(child);
  work_once(child);
  const TracerRecord first = tracer.at(0);
  const std::vector<TracerRecord> records = tracer.drain();
  EXPECT_EQ(count_kind(records, BranchKind::call), 28U);
  EXPECT_EQ(count_kind(records, BranchKind::ret), 28U);
  EXPECT_EQ(records.front(), first);
  EXPECT_EQ(first.tid, static_cast<std::uint32_t>(child.pid()));
  tracer.pause();
  work_once(child);
  EXPECT_EQ(tracer.index(), 0U);
  tracer.resume();
  work_once(child);
  EXPECT_EQ(count_kind(tracer.drain(), BranchKind::call), 28U);
  EXPECT_THROW(tracer.set_period(5), UsageError);
  EXPECT_THROW(within_work(child), Error);
  tracer.release();
  work_once(child);
  EXPECT_EQ(child.finish().status, 0);
}

TEST_F(BranchHandles, CyclicBufferKeepsTheLastAndAThresholdMissesNone) {
  Child child = serve("plain");
  Tracer cyclic = within_work(child, {.records = 4});
  work_once(child);
  const std::vector<TracerRecord> last = cyclic.drain();
  cyclic.release();

  std::vector<TracerRecord> all;
  const auto keep = [&](Tracer& full) { std::ranges::copy(full.drain(), std::back_inserter(all)); };
  Tracer tracer = within_work(child, {.records = 8, .threshold = 8, .on_threshold = keep});
  work_once(child);
  tracer.pause();
  keep(tracer);
  EXPECT_EQ(tracer.overflowed(), 0U);
  EXPECT_EQ(count_kind(all, BranchKind::call), 28U);
  ASSERT_EQ(last.size(), 4U);
  EXPECT_TRUE(
      std::ranges::equal(last, std::span(all).last(4), {}, &TracerRecord::ip, &TracerRecord::ip));
  EXPECT_EQ(child.finish().status, 0);
}

TEST_F(BranchHandles, OwnChildSleepsAmongItsBranchesAndItsParentSeesOnlyItsEnd) {
  Child child = serve("plain");
  Tracer tracer =
      request_branches(TracerTarget::thread(child.pid()), {.source = BranchSource::stepping});
  work_once(child);
  const std::string stat = "/proc/" + child.pid_text() + "/stat";
  ASSERT_TRUE(wait_until([&] { return read_file(stat).find(") S ") != std::string::npos; }));
  tracer.clear();
  work_once(child);
  const std::vector<TracerRecord> records = tracer.drain();
  ASSERT_GT(records.size(), 2U);
  EXPECT_EQ(std::pair(records[0].kind, records[0].value), std::pair(Kind::sched, std::uint64_t{2}));
  EXPECT_EQ(std::pair(records[1].kind, records[1].value), std::pair(Kind::sched, std::uint64_t{0}));
  EXPECT_EQ(records[2].kind, Kind::branch);
  child.close_input();
  siginfo_t info{};
  ASSERT_EQ(waitid(P_PID, static_cast<id_t>(child.pid()), &info, WEXITED | WSTOPPED | WNOWAIT), 0);
  EXPECT_EQ(info.si_code, CLD_EXITED);
  EXPECT_EQ(child.wait().status, 0);
}

TEST_F(BranchHandles, CompiledInBlocksAreChosenWhereThereAreAny) {
  Child child = serve("blocks");
  const TracerTarget target = TracerTarget::process(child.pid());
  EXPECT_EQ(branch_source_for(target), BranchSource::compiled);
  EXPECT_EQ(branch_source_for(target, {.within = "work"}), BranchSource::stepping);
  const std::size_t before = named(print(child.pid_text()), "lookback.branch").size();
  Tracer tracer = request_branches(target);
  work_once(child);
  const std::size_t blocks = count_kind(tracer.drain(), BranchKind::block);
  EXPECT_GT(blocks, 28U);
  EXPECT_LE(blocks, named(print(child.pid_text()), "lookback.branch").size() - before);
  child.finish();
}

TEST_F(BranchHandles, ProcessCannotStepItself) {
  EXPECT_THAT(
      [] { request_branches(TracerTarget::thread(gettid()), {.source = BranchSource::stepping}); },
      ::testing::ThrowsMessage<Error>(HasSubstr("can't step itself")));
}

// A sample as perf_event_open(2) lays it out, up to the period.
base::ByteBuffer sample_bytes(std::uint64_t ip, std::uint64_t address) {
  base::ByteBuffer bytes;
  bytes.put(perf_event_header{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, 0});
  for (const std::uint64_t word : {ip, 43UL << 32 | 41, 1000UL, address, 1UL}) bytes.put(word);
  return bytes;
}

TEST(HardwareBranches, StoreIsAskedForEachUserBranchAndDecoded) {
  const perf_event_attr attributes = sources::branch_attributes({.source = BranchSource::hardware});
  EXPECT_EQ(attributes.type, PERF_TYPE_HARDWARE);
  EXPECT_EQ(attributes.config, PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
  EXPECT_EQ(attributes.sample_period, 1U);
  EXPECT_TRUE(!attributes.freq && !attributes.precise_ip && attributes.exclude_kernel &&
              attributes.context_switch);
  const auto message = sources::decode_message(sample_bytes(0x10, 0x20).bytes(), attributes);
  ASSERT_TRUE(message);
  EXPECT_EQ(message->tid, 43U);
  EXPECT_THAT(std::get<sources::PerfSample>(message->what).branches,
              ElementsAre(sources::PerfBranch{0x10, 0x20}));
}

TEST(HardwareBranches, LastBranchRecordsComeOldestFirstAndACutSampleIsRefused) {
  const perf_event_attr attributes =
      sources::branch_attributes({.source = BranchSource::sampled, .period = 5000});
  EXPECT_EQ(attributes.config, PERF_COUNT_HW_CPU_CYCLES);
  EXPECT_EQ(attributes.sample_period, 5000U);
  EXPECT_EQ(attributes.branch_sample_type,
            PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_TYPE_SAVE);
  base::ByteBuffer bytes = sample_bytes(0x99, 0);
  // The type follows four flags and 16 bits of cycles.
  for (const std::uint64_t word : {2UL, 3UL, 4UL, std::uint64_t{PERF_BR_RET} << 20 | 1, 1UL, 2UL,
                                   std::uint64_t{PERF_BR_CALL} << 20}) {
    bytes.put(word);
  }
  const auto message = sources::decode_message(bytes.bytes(), attributes);
  ASSERT_TRUE(message);
  EXPECT_THAT(std::get<sources::PerfSample>(message->what).branches,
              ElementsAre(sources::PerfBranch{1, 2, BranchKind::call},
                          sources::PerfBranch{3, 4, BranchKind::ret}));
  EXPECT_FALSE(sources::decode_message(bytes.bytes().first(bytes.size() - 8), attributes));
}

TEST(HardwareBranches, SmallestRingTakesAWholeBatchAboveItsWatermark) {
  const std::size_t ring = sources::smallest_branch_ring(BranchSource::hardware);
  EXPECT_GT(ring - ring / 4, 65'536 / 24 * sample_bytes(0, 0).size());
}

TEST_F(Traced, LossFromTheBranchStoreIsSaidToBeOfBatches) {
  base::ByteBuffer bytes;
  bytes.put(perf_event_header{PERF_RECORD_LOST, 0, 48});
  // The event's id, the count, and then the thread, the time and the CPU.
  for (const std::uint64_t word : {1UL, 3UL, 42UL, 5000UL, 0UL}) bytes.put(word);
  symbols::Modules modules;
  sources::BranchRecords records(modules, Duration(0));
  const std::unique_ptr<Sink> trace = create_trace(work_folder() / "t");
  for (const BranchSource source : {BranchSource::hardware, BranchSource::sampled}) {
    records.write(
        sources::decode_message(bytes.bytes(), sources::branch_attributes({.source = source}))
            .value(),
        *trace);
  }
  trace->finish();
  EXPECT_THAT(column(print("t"), "/cause"), ElementsAre("full_batch", "full"));
}

TEST_F(Traced, BranchStoreIsKnownByTheCpusFlagAlone) {
  const auto has_store = [&](const std::string& flags) {
    write_file(work_folder() / "cpuinfo", "processor\t: 0\nflags\t\t: " + flags + "\n");
    return sources::has_branch_store(work_folder() / "cpuinfo");
  };
  EXPECT_TRUE(has_store("fpu pebs bts pti"));
  EXPECT_TRUE(has_store("fpu bts"));
  EXPECT_FALSE(has_store("fpu dts btsx hypervisor"));
}

TEST_F(Traced, BranchHardwareIsUsedWhereDoctorFindsItAndRefusedElsewhere) {
  const std::string findings = lookback({"doctor"}).out;
  EXPECT_THAT(findings, HasSubstr("has not been run on hardware"));
  for (const std::string source : {"hardware", "sampled"}) {
    const Outcome outcome =
        lookback({"record", "-o", source, "--branches", "--branch-source", source, "--",
                  program("plain"), "spin", source == "sampled" ? "9000000" : "5"});
    if (findings.find("--branch-source " + source) != std::string::npos) {
      EXPECT_THAT(branches_in(print(source)), Contains(HasSubstr(" spin leaf"))) << outcome;
    } else {
      EXPECT_EQ(outcome.status, 125) << outcome;
      EXPECT_THAT(outcome.err, ContainsRegex("no branch trace store|perf_event_open failed"));
    }
  }
}

}  // namespace
}  // namespace lookback::testing
