// What can be sampled, by whom, and what is said when it can't.
#include <csignal>

#include "profiler/fixture.hpp"
#include "sources/perf/system.hpp"

namespace lookback::testing {
namespace {

using Events = Profiler;

std::uint64_t hex_value(const std::string& text) { return std::stoull(text, nullptr, 16); }

TEST_F(Events, PageFaultsHaveTheirAddresses) {
  SKIP_WITHOUT_PERF();
  const std::uint64_t start =
      hex_value(record({"--sample-on", "page-faults", "--sample-stack", "256"},
                       {program("work"), "touch", "50"})
                    .out);
  const auto page = static_cast<std::uint64_t>(getpagesize());
  std::uint64_t next = start;
  for (const Json& fault : inside(samples(), "work::touch_pages")) {
    if (hex_value(fault["fields"]["address"]) == next) next += page;
  }
  EXPECT_EQ(next, start + 50 * page);
  EXPECT_THAT(profile({}), HasSubstr("samples on page-faults"));
}

TEST_F(Events, EachWriteToAVariableIsSampledAndNoOther) {
  SKIP_WITHOUT_WATCHPOINTS();
  record({"--sample-on", "writes:watched_counter"}, {program("work"), "write", "40"});
  const Records writes = inside(samples(), "work::write_to");
  ASSERT_THAT(writes, SizeIs(40));
  EXPECT_THAT(path_from(writes[0], "work::write_to"),
              ElementsAre("work::write_to", "work::write_often", "main"));
}

TEST_F(Events, UnknownVariableIsRefusedAndTheCommandDoesNotRun) {
  SKIP_WITHOUT_WATCHPOINTS();
  const Outcome refused = lookback(
      {"record", "-o", "t", "--sample-on", "writes:absent", "--", program("work"), "touch", "1"});
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.err, HasSubstr("no global or static variables named 'absent'"));
  EXPECT_THAT(refused.out, IsEmpty());
}

// An address that no other program on the machine is likely to use.
constexpr const char* kRareAddress = "0x5ab1e000";

TEST_F(Events, WritesToAnAddressAreSampled) {
  SKIP_WITHOUT_WATCHPOINTS();
  record({"--sample-on", std::string("writes:") + kRareAddress + "/4"},
         {program("work"), "write-at", kRareAddress});
  EXPECT_THAT(column(samples(), "/fields/address"), AllOf(SizeIs(20), Each(kRareAddress)));

  // Each CPU counts by itself.
  record(
      {"--sample-on", std::string("writes:") + kRareAddress, "--sample-every", "6"},
      {"taskset", "-c", std::to_string(sched_getcpu()), program("work"), "write-at", kRareAddress});
  EXPECT_THAT(column(samples(), "/fields/period"), ElementsAre(6, 6, 6));
}

TEST_F(Events, WhatAFullRingDropsIsCounted) {
  SKIP_WITHOUT_WATCHPOINTS();
  if (!can_run("[ $(uname -r | cut -d. -f1) -ge 6 ]")) GTEST_SKIP() << "needs Linux 6.0";
  Child writer = start({program("work"), "held-write", "3000"});
  writer.read_line();
  Child recorder = start_lookback(
      {"record", "-o", "t", "--sample-on", "writes:watched_counter", "--pid", writer.pid_text()});
  ASSERT_TRUE(wait_until(
      [&] { return recorder.err().find("Ctrl-C") != std::string::npos || recorder.has_ended(); }));
  recorder.stop();
  writer.write_line("go");
  writer.read_line();
  recorder.signal(SIGCONT);
  writer.finish();
  EXPECT_THAT(recorder.wait().err, HasSubstr(" full)"));
  const Records all = print("t");
  const std::uint64_t lost = Totals(all).lost_to("full");
  EXPECT_GT(lost, 0U);
  EXPECT_EQ(named(all, "lookback.sample").size() + lost, 3000U);
  EXPECT_THAT(lookback({"profile", "t"}).err, HasSubstr("its figures may be off"));
}

// The event and the pid namespace each keep every process out that the test did not start.
TEST_F(Events, WholeMachineSamplingSeesAProcessThatIsNoDescendant) {
  if (!kernel_allows(kSomeWrites, /*whole_cpu=*/true) ||
      !can_run("unshare -pf --mount-proc true")) {
    GTEST_SKIP() << "needs CAP_PERFMON and a pid namespace";
  }
  const std::string script = R"(mkfifo go done
    { read x <go; "$1" write-at "$2"; echo >done; } &
    "$0" record -o t --all-cpus --sample-on "writes:$2/4" -- sh -c 'echo >go; read x <done')";
  const Outcome recorded = run({"unshare", "-pf", "--mount-proc", "sh", "-c", script,
                                command_path(), program("work"), kRareAddress});
  ASSERT_EQ(recorded.status, 0) << recorded;
  EXPECT_THAT(inside(samples(), "work::write_to"), SizeIs(20));
}

TEST_F(Events, CyclesAreSampledOrTheClockInstead) {
  SKIP_WITHOUT_PERF();
  const bool has_counters = kernel_allows({.event = SampleEvent::cycles});
  const Outcome recorded = record({"--sample-on", "cycles"}, {program("split"), "5"});
  const Records heavy = inside(samples(), "work::heavy");
  ASSERT_GT(heavy.size(), 10U);
  EXPECT_EQ(heavy[0]["fields"]["on"], has_counters ? "cycles" : "cpu-clock");
  EXPECT_EQ(heavy[0]["fields"].contains("registers"), has_counters);
  EXPECT_EQ(recorded.err.find("can't count cycles") == std::string::npos, has_counters);
}

TEST_F(Events, DeniedPerfEventsAreNamedAndEventsAreStillRecorded) {
  const Arguments denied{program("confine"), "no-perf", command_path()};
  const Outcome recorded = run(join(
      denied, {"record", "-o", "t", "--sample", "999", "--sched", "--", program("spans"), "deep"}));
  EXPECT_EQ(recorded.status, 0) << recorded;
  EXPECT_THAT(recorded.err, AllOf(HasSubstr("perf_event_open failed (Operation not permitted)"),
                                  HasSubstr("goes on without samples")));
  EXPECT_THAT(names_of(print("t")), ElementsAre("noted"));

  Child unlinked = start({program("split"), "1", "pause"});
  const Outcome attached =
      run(join(denied, {"record", "-o", "u", "--sample", "999", "--pid", unlinked.pid_text()}));
  EXPECT_EQ(attached.status, 1);
  EXPECT_THAT(attached.err, HasSubstr("cannot trace pid " + unlinked.pid_text()));

  EXPECT_THAT(run(join(denied, {"doctor"})).out,
              ContainsRegex("perf events +no +perf_event_open failed[^\n]*\n +-> .*PERFMON"));
}

TEST_F(Events, OrdinaryUserProfilesWithLittleLockedMemory) {
  SKIP_WITHOUT_PERF();
  if (geteuid() == 0) {
    if (sources::kernel_setting("perf_event_paranoid") > 2) GTEST_SKIP() << "only root may sample";
    for (const fs::path& folder : {work_folder(), buffer_folder()}) {
      if (chown(folder.c_str(), 65534, 65534) != 0) GTEST_SKIP() << "there is no other user";
    }
  }
  // The build folder may be closed to that user.
  const std::string command = install(command_path(), "lookback");
  install(program("split"), "app");
  for (const char* confinement : {"nobody", "little-memory"}) {
    const Outcome recorded = run({program("confine"), confinement, command, "record", "--force",
                                  "-o", "t", "--sample", "999", "--sched", "--", "./app", "10"});
    ASSERT_EQ(recorded.status, 0) << recorded;
    EXPECT_GT(share_of(samples(), "work::heavy"), 30) << recorded;
    EXPECT_GT(share_of(samples(), "main"), 80);
    EXPECT_THAT(named(print("t"), "lookback.sched"), Not(IsEmpty()));
  }
}

TEST_F(Events, DoctorGivesAVerdictOnEachSubjectAndAdviceOnWhatIsAmiss) {
  const Outcome healthy = lookback({"doctor"});
  EXPECT_EQ(healthy.status, 0);
  for (const std::string subject : {"clock", "shared memory", "perf events", "hardware counters",
                                    "ptrace", "core files", "add-ons"}) {
    EXPECT_THAT(healthy.out, ContainsRegex(subject + " +(ok|limited|no) "));
  }
  EXPECT_THAT(healthy.out, ContainsRegex(kernel_allows() ? "perf events +ok" : "perf events +no"));
  write_file(work_folder() / "file", "");
  EXPECT_THAT(lookback({"doctor"}, {{"LOOKBACK_DIR", work_folder() / "file"}}).out,
              ContainsRegex("shared memory +no [^\n]*\n +-> set LOOKBACK_DIR"));
}

TEST_F(Events, RatesAreTakenAsPeopleWriteThem) {
  SKIP_WITHOUT_PERF();
  for (const Arguments& rate : {Arguments{"--sample", "2000Hz"},
                                {"--sample", "2 kHz", "--sample-on", "CPU_CLOCK"},
                                {"--sample-every", "0.5ms"}}) {
    record(rate, {program("split"), "1"});
    EXPECT_THAT(column(samples(), "/fields/period"), AllOf(Not(IsEmpty()), Each(500'000)));
  }
}

TEST_F(Events, WrongOptionsAreRefusedBeforeAnythingIsWritten) {
  const std::vector<std::pair<Arguments, std::string>> mistakes{
      {{"--sample", "0"}, "--sample"},
      {{"--sample", "10ms"}, "'10ms' is not a rate"},
      {{"--sample-every", "0s"}, "the least is 10000"},
      {{"--sample", "fast"}, "'fast'"},
      {{"--sample", "999999999"}, "perf_event_max_sample_rate"},
      {{"--sample", "99", "--sample-every", "5"}, "either"},
      {{"--sample-every", "5"}, "every 5 ns"},
      {{"--sample-on", "luck"}, "'luck' is not cpu-clock"},
      {{"--sample-on", "writes"}, "writes:VARIABLE"},
      {{"--sample-on", "writes:0xZ"}, "not an address"},
      {{"--sample-on", "writes:0x1001/4"}, "aligned"},
      {{"--sample", "99", "--sample-stack", "1M"}, "63k"},
      {{"--sample-stack", "8k"}, "needs --sample"},
      {{"--all-cpus"}, "needs --sample or --sched"},
      {{"--alloc-every", "0"}, "the least is 1"}};
  for (const auto& [options, message] : mistakes) {
    const Outcome refused = lookback(join(join({"record", "-o", "t"}, options), {"--", "true"}));
    EXPECT_EQ(refused.status, 2) << refused;
    EXPECT_THAT(refused.err, HasSubstr(message));
  }
  EXPECT_THAT(lookback({"record", "-o", "t", "--locks", "--pid", std::to_string(getpid())}).err,
              HasSubstr("go with a command"));
  EXPECT_FALSE(fs::exists(work_folder() / "t"));
}

}  // namespace
}  // namespace lookback::testing
