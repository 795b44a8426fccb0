// What real programs do to a tracer.
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <set>

#include "e2e/fixture.hpp"
#include "ring/layout.hpp"

namespace lookback::testing {
namespace {

// The steps in order, once each was seen to be under the pid of the process that took it.
std::vector<std::string> steps_of(const Records& records) {
  const Records steps = named(records, "step");
  EXPECT_EQ(column(steps, "/pid"), fields(steps, "own_pid"));
  return fields(steps, "step");
}

using Forks = Scenarios;

TEST_F(Forks, PutEachProcessesEventsUnderItsOwnPidOnce) {
  for (const char* const way : {"fork", "_Fork", "syscall"}) {
    const Records records = record(program({"family", way})).records;
    EXPECT_THAT(steps_of(records), ElementsAre("parent", "child", "grandchild", "parent again"));
    EXPECT_EQ(column(records, "/tid"), column(records, "/pid")) << way;
    EXPECT_THAT(buffer_files(), IsEmpty());
  }
}

TEST_F(Forks, ChildsExitLeavesTheParentsBuffer) {
  for (const char* const way : {"fork", "_Fork", "syscall"}) {
    Child parent = start(program({"family", way}));
    EXPECT_THAT(steps_of(print(parent.read_line())), ElementsAre("parent", "parent again"));
    EXPECT_THAT(buffer_files(), SizeIs(1));
    EXPECT_TRUE(is_quiet_success(parent.finish()));
  }
}

TEST_F(Forks, WhileOtherThreadsRecordLoseAndRepeatNothing) {
  const Run run = record(program({"forks_while_recording", "100"}), {"--size", "256k"});
  EXPECT_THAT(steps_of(run.records), SizeIs(100));
  EXPECT_TRUE(ticks_are_sound(run.records));
  EXPECT_THAT(named(run.records, "tick"), SizeIs(std::stoul(run.outcome.out)));
}

TEST_F(Forks, DaemonIsRecordedAfterItsParentHasGone) {
  EXPECT_THAT(steps_of(record(program({"becomes_daemon"})).records),
              ElementsAre("before", "daemon"));
}

TEST_F(Forks, VforkAndSpawnStartProcessesOfTheirOwn) {
  EXPECT_THAT(steps_of(record(program({"spawns"})).records),
              ElementsAre("parent", "vfork", "posix_spawn", "parent again"));
}

TEST_F(Forks, SiteInAVforkChildDoesNotTakeOverTheParentsIdentity) {
  const Records records = recover(program({"records_in_vfork"})).records;
  EXPECT_THAT(steps_of(records), ElementsAre("parent"));
  EXPECT_EQ(only(records, "step")["tid"], only(records, "step")["pid"]);
  EXPECT_THAT(named(records, "borrowed"), SizeIs(1));
}

using Execs = Scenarios;

TEST_F(Execs, KeepEventsFromBeforeAndAfter) {
  const Arguments command = program({"execs", "step", "after"});
  EXPECT_THAT(steps_of(record(command).records), ElementsAre("before", "after"));
  EXPECT_THAT(steps_of(recover(command).records), ElementsAre("before", "after"));
}

TEST_F(Execs, LeaveNoBufferAfterACleanExit) {
  EXPECT_TRUE(is_quiet_success(run(program({"execs", "step", "after"}))));
  EXPECT_THAT(buffer_files(), IsEmpty());
}

class Descriptors : public Scenarios {
 protected:
  void expect_own_files_are_empty() {
    for (int fd = 0; fd < 10; ++fd) {
      EXPECT_EQ(read_file(work_folder() / (std::to_string(fd) + ".own")), "") << fd;
    }
  }
};

TEST_F(Descriptors, ClosingAllOfThemHarmsNeitherSide) {
  for (const char* const records_first : {"0", "1"}) {
    const Run run = record(program({"closes_descriptors", records_first}), {"--size", "64k"});
    EXPECT_THAT(named(run.records, "tick"), SizeIs(10'000));
    expect_own_files_are_empty();
  }
}

TEST_F(Descriptors, WarningsNeverGoToAFileThatTookThePlaceOfStandardError) {
  EXPECT_TRUE(is_quiet_success(run(program({"closes_descriptors", "0"}),
                                   {{"LOOKBACK_SIZE", "lots"}, {"LOOKBACK_DIR", "/proc/none"}})));
  expect_own_files_are_empty();
}

TEST_F(Descriptors, RecordingAddsNoneAndNoThreadOrHandler) {
  const auto footprint = [this](const std::string& recording) {
    Child child = start(program({"family", "fork"}), {{"LOOKBACK", recording}});
    const std::filesystem::path process = "/proc/" + child.read_line();
    std::set<std::string> traits;
    for (const auto& fd : std::filesystem::directory_iterator(process / "fd")) {
      traits.insert(fd.path().filename());
    }
    for (const std::string& line : lines_of(read_file(process / "status"))) {
      for (const char* const key : {"Threads", "SigCgt", "SigBlk", "SigIgn"}) {
        if (line.starts_with(key)) traits.insert(line);
      }
    }
    return traits;
  };
  EXPECT_EQ(footprint("on"), footprint("off"));
}

using Lifetime = Scenarios;

TEST_F(Lifetime, ConstructorsDestructorsAndExitHandlersAreAllKept) {
  const Environment noisy{{"NOISY_LIFETIME", "1"}};
  const Arguments command = program({"noisy_lifetime"});
  for (const Run& run : {record(command, {}, noisy), recover(command, noisy)}) {
    EXPECT_EQ(fields(named(run.records, "made"), "owner"),
              parse_json(R"(["constructor", "static", "thread_local", "main thread_local"])"));
    EXPECT_EQ(fields(named(run.records, "destroyed"), "owner"), parse_json(R"(["thread_local",
        "key", "main thread_local", "atexit", "static", "destructor"])"));
  }
}

TEST_F(Lifetime, ThreadsMayRecordThroughTheExit) {
  for (int round = 0; round < 20; ++round) {
    ASSERT_TRUE(is_quiet_success(run(program({"exits_while_recording"}))));
  }
  EXPECT_THAT(buffer_files(), IsEmpty());
}

TEST_F(Lifetime, SpansNestAfterAnExceptionAndALongjmp) {
  const Records records = record(program({"leaves_spans"})).records;
  ASSERT_THAT(names_of(records), ElementsAre("outer", "thrown", "thrown", "jumped", "later",
                                             "later", "outer", "after"));
  for (const auto& [begin, end] : {std::pair(1U, 2U), {4U, 5U}, {0U, 6U}}) {
    EXPECT_EQ(records[end].at("duration_ns"), records[end]["time_ns"].get<std::int64_t>() -
                                                  records[begin]["time_ns"].get<std::int64_t>());
  }
  EXPECT_FALSE(records[7].contains("context"));
}

TEST_F(Lifetime, LastEventIsReadAfterAnyEnd) {
  const std::pair<std::string, int> ends[] = {{"_exit", 0},          {"abort", SIGABRT},
                                              {"overflow", SIGSEGV}, {"SIGTERM", SIGTERM},
                                              {"SIGKILL", SIGKILL},  {"fault", SIGSEGV}};
  for (const auto& [way, signal] : ends) {
    Child child = start(program({"ends", way}));
    EXPECT_EQ(child.wait().signal, signal);
    EXPECT_EQ(names_of(print(child.pid_text())).back(), "last") << way;
    EXPECT_THAT(lookback({"ps"}).out, HasSubstr(child.pid_text()));
  }
}

class Threads : public Scenarios {
 protected:
  static void expect_right_identities(const Records& records) {
    for (const Json& record : records) {
      ASSERT_EQ(record.at("tid"), record.at("fields").at("own_tid")) << record;
      ASSERT_EQ(record.at("thread"), std::string("t").append(record["fields"]["index"].dump()));
    }
  }

  static constexpr int kMostGrowthKib = 4096;
};

TEST_F(Threads, HundredThousandShortOnesLoseNothingInBoundedMemory) {
  const Run run = record(program({"short_threads", "100000"}), {"--size", "1M"});
  EXPECT_THAT(run.records, SizeIs(100'000));
  expect_right_identities(run.records);
  EXPECT_LT(std::stoi(run.outcome.out), kMostGrowthKib);
}

TEST_F(Threads, FiveThousandLivingOnesLoseNothingInBoundedMemory) {
  const Run run = record(program({"living_threads", "5000"}), {"--size", "256k"});
  if (run.outcome.out == "too many\n") GTEST_SKIP() << "this user may not have 5,000 threads";
  EXPECT_THAT(run.records, SizeIs(10'000));
  expect_right_identities(run.records);
  // Each thread may touch one more page of its own stack.
  EXPECT_LT(std::stoi(run.outcome.out), kMostGrowthKib + 5000 * getpagesize() / 1024);
  EXPECT_EQ(babeltrace().err, "");
}

TEST_F(Threads, StringThatChangesMeanwhileLeavesTheBufferSound) {
  const Records records = record(program({"changing_string", "50000"}), {"--size", "64k"}).records;
  ASSERT_THAT(records, SizeIs(50'000));
  for (std::size_t n = 0; n < records.size(); ++n) ASSERT_EQ(records[n]["fields"].at("n"), n);
}

using SignalHandlers = Scenarios;

TEST_F(SignalHandlers, AtTenKilohertzKeepExactCounts) {
  for (const std::string settings : {"lanes=own", "lanes=cpu", "mode=discard", "size=16k"}) {
    const Run run = recover(program({"signal_storm", "3000"}),
                            {{"LOOKBACK_CHANNELS", "default: size=128k " + settings}});
    EXPECT_TRUE(ticks_are_sound(run.records)) << settings;
    EXPECT_EQ(Totals(run.records).written(), std::stoul(run.outcome.out)) << settings;
  }
}

TEST_F(SignalHandlers, NeverDeadlockWithABlockedThread) {
  for (const std::string lanes : {"own", "global"}) {
    const Run run = record(program({"signal_storm", "500"}),
                           {"--size", "16k", "--channels", "default: lanes=" + lanes});
    EXPECT_TRUE(ticks_are_sound(run.records)) << lanes;
    EXPECT_EQ(Totals(run.records).written(), std::stoul(run.outcome.out)) << lanes;
  }
}

class Plugins : public Scenarios {
 protected:
  // Where in the buffer file the catalog of event types ends.
  std::uint32_t catalog_size() {
    std::uint32_t size = 0;
    std::ifstream(buffer_files().at(0))
        .seekg(offsetof(ring::Header, catalog_used))
        .read(reinterpret_cast<char*>(&size), sizeof size);
    return size;
  }
};

TEST_F(Plugins, ReloadingKeepsNamesAndDoesNotGrowTheSchema) {
  recover({E2E_PLUGIN_HOST, "1", "local", E2E_PLUGIN_SHARED});
  const std::uint32_t after_one = catalog_size();
  remove_buffers();
  const Run run = recover({E2E_PLUGIN_HOST, "50", "local", E2E_PLUGIN_SHARED});
  EXPECT_EQ(run.outcome.out, "0\n") << "the plugin must really be unloaded";
  EXPECT_EQ(catalog_size(), after_one);
  ASSERT_THAT(named(run.records, "shared"), SizeIs(150));
  EXPECT_EQ(run.records[148]["fields"], parse_json(R"({"phase": "running", "round": 50})"));
  EXPECT_EQ(run.records[149]["fields"]["phase"], "unloading");
}

TEST_F(Plugins, EachWithTheStaticLibraryAreReadAsOneProcess) {
  for (const char* const scope : {"local", "global"}) {
    const Arguments command{E2E_PLUGIN_HOST,  "2", scope, E2E_PLUGIN_FIRST, E2E_PLUGIN_SECOND,
                            E2E_PLUGIN_SHARED};
    for (const Run& run : {record(command), recover(command)}) {
      Records running = run.records;
      std::erase_if(running, [](const Json& one) { return one["fields"]["phase"] != "running"; });
      EXPECT_THAT(names_of(running),
                  ElementsAre("first", "second", "shared", "first", "second", "shared"));
    }
    remove_buffers();
    EXPECT_TRUE(is_quiet_success(run(command)));
    EXPECT_THAT(buffer_files(), IsEmpty());
  }
}

class Confinement : public Scenarios {
 protected:
  void expect_all_recorded(const Arguments& command) {
    const Records records = record(command, {"--size", "128k"}).records;
    EXPECT_EQ(Totals(records).read, 20'000U);
    EXPECT_TRUE(ticks_are_sound(records));
    EXPECT_EQ(column(records, "/tid"), Json(records.size(), records.at(0)["tid"]));
  }
};

TEST_F(Confinement, DroppingPrivilegesOrChangingRootDoesNotStopRecording) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  expect_all_recorded(program({"confined", "setuid", "5000"}));
  expect_all_recorded(program({"confined", "chroot", "5000"}));
}

TEST_F(Confinement, ChildThatCannotReachTheRecorderIsReported) {
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const Run run = record(program({"forks_when_confined"}));
  EXPECT_THAT(names_of(run.records), Contains("parent"));
  EXPECT_THAT(run.outcome.err, HasSubstr("1 process"));
}

TEST_F(Confinement, DocumentedSystemCallsAreEnoughUnderSeccomp) {
  expect_all_recorded(program({"filtered", "listed", "5000"}));
  EXPECT_TRUE(is_quiet_success(run(program({"filtered", "listed", "5000"}))));
  EXPECT_THAT(buffer_files(), IsEmpty());
}

TEST_F(Confinement, FilterThatRefusesThemDoesNotStopRecording) {
  const Arguments command = program({"filtered", "refusing", "5000"});
  for (const std::string lanes : {"own", "cpu"}) {
    const Records records =
        recover(command, {{"LOOKBACK_CHANNELS", "default: lanes=" + lanes}}).records;
    EXPECT_EQ(Totals(records).read, 20'000U);
    EXPECT_GE(records.at(0)["tid"], 1);
    EXPECT_LT(records.at(0)["tid"], (1 << 22) - 1);
    EXPECT_EQ(records.back()["seq"], 19'999);
  }
}

TEST_F(Confinement, SetUidProgramIgnoresTheEnvironment) {
  namespace fs = std::filesystem;
  if (geteuid() != 0) GTEST_SKIP() << "needs root";
  const fs::path copy = work_folder() / "copy";
  fs::copy_file(E2E_PROGRAM, copy);
  ASSERT_EQ(chown(copy.c_str(), 65534, 65534), 0);
  ASSERT_EQ(chown(buffer_folder().c_str(), 65534, 65534), 0);
  fs::permissions(copy, fs::perms::set_uid, fs::perm_options::add);
  const Outcome outcome =
      run({copy, "privileged", buffer_folder()}, {{"LOOKBACK", "off"},
                                                  {"LOOKBACK_DIR", buffer_folder() / "chosen"},
                                                  {"LOOKBACK_ENABLE", "-*"}});
  if (outcome.out == "0\n") GTEST_SKIP() << "set-uid has no effect here";
  EXPECT_THAT(names_of(print(buffer_files().at(0))), ElementsAre("privileged"));
}

using Guest = Scenarios;

TEST_F(Guest, NeverCallsMallocFirstEventIncluded) {
  for (const Environment& environment :
       {Environment{}, Environment{{"LOOKBACK_DIR", "/proc/none"}, {"LOOKBACK_SIZE", "?"}},
        Environment{{"LOOKBACK_CONTEXT", "cpu,thread,errno,caller,stack,cpu_time"},
                    {"LOOKBACK_PANIC", "5"},
                    {"LOOKBACK_CHANNELS", "other: events=span lanes=cpu"}}}) {
    const Outcome outcome = run({E2E_INTERPOSED, "never_allocates"}, environment);
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
  record({E2E_INTERPOSED, "never_allocates"}, {"--size", "64k", "--filter", "n > 5"});
}

TEST_F(Guest, MayRecordItsFirstEventInsideMalloc) {
  EXPECT_EQ(fields(recover({E2E_INTERPOSED, "records_in_malloc"}).records, "size"),
            Json::array({12345}));
}

TEST_F(Guest, MakesNoSystemCallInSteadyState) {
  for (const std::string settings : {"lanes=own", "lanes=global", "mode=discard"}) {
    const Run run = recover(program({"steady_state"}),
                            {{"LOOKBACK_CHANNELS", "default: size=128k " + settings}});
    EXPECT_TRUE(is_quiet_success(run.outcome)) << settings;
    EXPECT_EQ(Totals(run.records).written(), 880'000U);
  }
}

using Limits = Scenarios;

TEST_F(Limits, EventsOfTypesBeyondTheLastAreCounted) {
  const Totals accounts(recover(program({"many_types", "61500"})).records);
  EXPECT_THAT(accounts.read, AllOf(::testing::Gt(61'000U), ::testing::Le(61'440U)))
      << "the program has types of its own";
  EXPECT_EQ(accounts.written(), 61'500U);
  EXPECT_EQ(accounts.lost, accounts.lost_to("no_type"));
}

}  // namespace
}  // namespace lookback::testing
