// What real machines do to a tracer.
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <optional>

#include "e2e/fixture.hpp"
#include "ring/layout.hpp"

namespace lookback::testing {
namespace {

namespace fs = std::filesystem;

// A user and mount namespace in which this user is root. Nothing mounted there is seen outside.
class PrivateMounts : public Scenarios {
 protected:
  void SetUp() override {
    holder_.emplace(start({"unshare", "--map-root-user", "--mount", "sh", "-c",
                           "mkdir probe && mount -t tmpfs none probe && echo ready && exec cat"}));
    if (!holder_->try_read_line()) GTEST_SKIP() << "no private mounts here: " << holder_->err();
  }

  Arguments inside(const Arguments& command) {
    return join({"nsenter", "--target", holder_->pid_text(), "--user", "--mount",
                 "--preserve-credentials", "--wd"},
                command);
  }

  void shell(const std::string& script) {
    ASSERT_TRUE(is_quiet_success(run(inside({"sh", "-c", script}))));
  }

  // Without LOOKBACK_DIR, which is safe once /dev/shm is private.
  const Environment usual_folder_{{"LOOKBACK_DIR", ""}, {"LOOKBACK_KEEP", "always"}};

 private:
  std::optional<Child> holder_;
};

class SharedMemory : public PrivateMounts {
 protected:
  void expect_recording_in_memory() {
    const Outcome outcome =
        run(inside(program({"flood_then_snapshot", "2", "5000", "saved.buf"})), usual_folder_);
    EXPECT_TRUE(is_quiet_success(outcome));
    EXPECT_EQ(Totals(print("saved.buf")).read, 10'000U);
  }
};

TEST_F(SharedMemory, IsTheUsualFolder) {
  shell("mount -t tmpfs none /dev/shm");
  run(inside(program({"levels"})), usual_folder_);
  shell("test -s /dev/shm/lookback-0/*.buf");
}

TEST_F(SharedMemory, MayBeMissing) {
  shell("mount -t tmpfs none /dev");
  expect_recording_in_memory();
  shell("test ! -e /dev/shm");
}

TEST_F(SharedMemory, MayBeReadOnly) {
  shell("mount -t tmpfs -o ro none /dev/shm");
  expect_recording_in_memory();
}

TEST_F(SharedMemory, MayBeFull) {
  shell("mount -t tmpfs -o size=64k none /dev/shm && fallocate -l 64k /dev/shm/filler");
  expect_recording_in_memory();
  shell("test -z \"$(ls /dev/shm/lookback-0)\"");
}

TEST_F(SharedMemory, MayHaveAnyRoomAtAllAndTheBooksStayExact) {
  shell("mount -t tmpfs none /dev/shm");
  for (int kib = 4; kib <= 160; kib += 4) {
    SCOPED_TRACE(kib);
    shell("rm -rf /dev/shm/*; mount -t tmpfs -o size=" + std::to_string(kib) + "k none /dev/shm");
    const Outcome outcome =
        run(inside(program({"flood_then_snapshot", "2", "2000", "saved.buf"})), usual_folder_);
    ASSERT_TRUE(is_quiet_success(outcome));
    ASSERT_EQ(outcome.out, "0\n");
    EXPECT_EQ(Totals(print("saved.buf")).written(), 4000U);
  }
}

TEST_F(SharedMemory, MayFillLaterAndTheLossIsReported) {
  shell("mount -t tmpfs -o size=1M none /dev/shm");
  Child child = start(inside(program({"flood", "2", "5000"})), usual_folder_);
  const std::string pid = child.read_line();
  run(inside({"sh", "-c", "cat /dev/zero > /dev/shm/filler"}));
  EXPECT_TRUE(is_quiet_success(child.finish()));
  const Outcome read = run(inside({command_path(), "print", "--json", pid}), usual_folder_);
  ASSERT_EQ(read.status, 0) << read;
  const Totals accounts(parse_records(read.out));
  EXPECT_EQ(accounts.written(), 10'000U);
  EXPECT_GT(accounts.lost_to("no_memory"), 0U);
}

TEST_F(SharedMemory, ThatFailsAProcessUnderRecordIsReported) {
  shell("mount -t tmpfs -o size=16k none /dev/shm");
  const Outcome outcome =
      run(inside(join({command_path(), "record", "-o", "trace", "--"}, program({"levels"}))),
          usual_folder_);
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("No space|full")) << outcome;
}

using Disk = PrivateMounts;

TEST_F(Disk, ThatFillsGivesOneErrorAReadableTraceAndReleasesTheProgram) {
  shell("mkdir disk && mount -t tmpfs -o size=512k none disk && echo precious > disk/file");
  const Outcome outcome =
      run(inside(join({command_path(), "record", "-o", "disk/trace", "--size", "64k", "--"},
                      program({"flood", "2", "200000"}))));
  EXPECT_EQ(outcome.status, 125);
  EXPECT_THAT(lines_of(outcome.err),
              Contains(AllOf(HasSubstr("disk/trace"), HasSubstr("No space"))).Times(1));
  EXPECT_THAT(outcome.out, ::testing::EndsWith("done\n"));

  shell("cp -r disk/trace trace && grep -q precious disk/file");
  const Records records = print("trace");
  EXPECT_GT(Totals(records).read, 1000U);
  EXPECT_TRUE(ticks_are_sound(records));
  EXPECT_EQ(babeltrace().err, "");
}

TEST_F(Disk, ThatIsFullFailsASnapshotAndKeepsItsSource) {
  shell("mkdir disk && mount -t tmpfs -o size=64k none disk && echo earlier > disk/saved.buf");
  Child child = start(inside(program({"flood_then_snapshot", "1", "50000", "disk/saved.buf"})),
                      {{"LOOKBACK_KEEP", "always"}});
  EXPECT_EQ(std::stoi(child.finish().out), ENOSPC);
  shell("grep -q earlier disk/saved.buf && test \"$(ls disk)\" = saved.buf");

  const std::string buffer = buffer_files().at(0);
  EXPECT_TRUE(
      is_refusal(run(inside({command_path(), "snapshot", buffer, "-o", "disk/trace", "--clear"})),
                 1, {"disk/trace", "No space"}));
  EXPECT_EQ(Totals(print(buffer)).read, 50'000U);
}

class Containers : public PrivateMounts {
 protected:
  Arguments in_container(const Arguments& command) {
    return inside(join({"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"}, command));
  }

  void expect_ambiguous(const std::string& pid) {
    const Outcome refused = run(in_container({command_path(), "print", pid}));
    EXPECT_EQ(refused.status, 1) << refused;
    ASSERT_THAT(buffer_files(), SizeIs(2));
    for (const fs::path& buffer : buffer_files()) {
      EXPECT_THAT(refused.err, HasSubstr(buffer.filename()));
      EXPECT_EQ(column(print(buffer), "/pid"), Json::array({std::stoi(pid)}));
    }
  }

  void SetUp() override {
    PrivateMounts::SetUp();
    if (IsSkipped()) return;
    if (run(in_container({"true"})).status != 0) GTEST_SKIP() << "no pid namespaces here";
  }

  const Environment kept_{{"LOOKBACK_KEEP", "always"}};
};

TEST_F(Containers, ThatShareTheFolderAndPidOneStayApart) {
  Child first = start(in_container(program({"flood", "1", "1"})), kept_);
  Child second = start(in_container(program({"flood", "1", "1"})), kept_);
  ASSERT_EQ(first.read_line(), "1");
  ASSERT_EQ(second.read_line(), "1");
  first.finish();
  second.finish();
  expect_ambiguous("1");
}

TEST_F(Containers, ReusedPidIsRefusedWithTheChoices) {
  // A process's start time has a grain of 10 ms, in which no real machine runs out of pids.
  const Outcome outcome = run(in_container({"sh", "-ec", R"(for step in first second; do
        echo 99 > /proc/sys/kernel/ns_last_pid; "$0" step $step; sleep 0.02; done)",
                                            E2E_PROGRAM}),
                              kept_);
  if (outcome.status != 0) GTEST_SKIP() << "pids can't be chosen here: " << outcome.err;
  expect_ambiguous("100");
}

using Folders = Scenarios;

TEST_F(Folders, SymbolicLinkIsNotUsed) {
  fs::create_directory_symlink(buffer_folder(), work_folder() / "link");
  for (const char* const folder : {"link", "link/", "link/."}) {
    EXPECT_TRUE(is_refusal(run(program({"snapshot_to", "saved.buf"}),
                               {{"LOOKBACK_DIR", folder}, {"LOOKBACK_KEEP", "always"}}),
                           0, {"link", "symbolic link"}));
    EXPECT_THAT(buffer_files(), IsEmpty());
    EXPECT_THAT(print("saved.buf"), SizeIs(1));
  }
}

TEST_F(Folders, SomeoneElsesIsNotUsed) {
  fs::path folder = "/dev/shm";
  if (geteuid() == 0) {
    folder = buffer_folder();
    ASSERT_EQ(chown(folder.c_str(), 65534, 65534), 0);
  }
  EXPECT_TRUE(is_refusal(run(program({"levels"}), {{"LOOKBACK_DIR", folder}}), 0,
                         {folder, "another user"}));
}

class ResourceLimits : public Scenarios {
 protected:
  void expect_exact_books(const std::string& limit, std::uint64_t amount, int cause) {
    const Outcome outcome = run(program({"limited", limit, std::to_string(amount), "saved.buf"}),
                                {{"LOOKBACK_SIZE", "16M"}});
    ASSERT_TRUE(is_refusal(outcome, 0, {buffer_folder()}));
    EXPECT_EQ(outcome.out, std::to_string(cause) + " 0\n");
    EXPECT_EQ(Totals(print("saved.buf")).written(), 4000U);
  }
};

TEST_F(ResourceLimits, LowFileSizeRaisesNoSignal) { expect_exact_books("fsize", 100'000, EFBIG); }

TEST_F(ResourceLimits, NoFreeDescriptorMeansRecordingInMemory) {
  expect_exact_books("nofile", 3, EMFILE);
}

TEST_F(ResourceLimits, LowAddressSpaceMeansASmallerRing) {
  expect_exact_books("as", 14 << 20, ENOMEM);
}

TEST_F(ResourceLimits, NoAddressSpaceAtAllLetsTheProgramRunOn) {
  for (const char* const room : {"0", "100000", "2000000"}) {
    const Outcome outcome = run(program({"limited", "as", room, "saved.buf"}));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, ::testing::StartsWith(std::to_string(ENOMEM) + " "));
  }
}

using Cpus = Scenarios;

TEST_F(Cpus, HundredsOfThemTakeOnlyTheSizeAskedFor) {
  const Run run = recover({E2E_INTERPOSED, "on_many_cpus", "20000"},
                          {{"LOOKBACK_CHANNELS", "default: size=1M lanes=cpu"}});
  EXPECT_EQ(Totals(run.records).written(), 80'000U);
  EXPECT_TRUE(ticks_are_sound(run.records));
  EXPECT_LT(bytes_held(buffer_files().at(0)), (1024U + 128) << 10);
}

// One offset must put each "time" between the readings of CLOCK_MONOTONIC that were made around it.
void expect_true_times(const Records& records, std::size_t count, std::int64_t slack_ns) {
  const Records times = named(records, "time");
  const Records bounds = named(records, "bounds");
  ASSERT_THAT(times, SizeIs(count));
  ASSERT_THAT(bounds, SizeIs(count));
  std::int64_t least = INT64_MIN;
  std::int64_t most = INT64_MAX;
  for (std::size_t at = 0; at < count; ++at) {
    const std::int64_t time = times[at]["time_ns"];
    least = std::max(least, time - bounds[at]["fields"]["after"].get<std::int64_t>());
    most = std::min(most, time - bounds[at]["fields"]["before"].get<std::int64_t>());
  }
  EXPECT_LE(least, most + slack_ns);
}

// Between two readings of both clocks, the counter's rate is an estimate.
constexpr std::int64_t kCounterSlackNs = 1'000'000;

using Clocks = Scenarios;

TEST_F(Clocks, SilenceLongerThanAShortTimestampKeepsTimesRight) {
  expect_true_times(record({E2E_INTERPOSED, "really_silent", "4400"}).records, 2, kCounterSlackNs);
}

TEST_F(Clocks, SilenceOfDaysKeepsTimesRight) {
  const Run run = recover({E2E_INTERPOSED, "silent_for_days"}, {{"LOOKBACK_CLOCK", "monotonic"}});
  expect_true_times(run.records, 5, 0);
  ASSERT_EQ(lookback({"snapshot", buffer_files().at(0), "-o", "trace"}).status, 0);
  EXPECT_EQ(column(print("trace"), "/time_ns"), column(run.records, "/time_ns"));
  const std::string last = run.records.back()["time_ns"].dump();
  EXPECT_THAT(this->run({"babeltrace2", "--clock-seconds", "trace"}).out,
              HasSubstr(last.substr(0, 10) + "." + last.substr(10)));
}

TEST_F(Clocks, WallClockThatStepsChangesNeitherOrderNorDurations) {
  for (const char* const is_found_dead : {"0", "1"})
    expect_true_times(record({E2E_INTERPOSED, "wall_clock_steps", is_found_dead}).records, 4,
                      kCounterSlackNs);
}

using ClockSource = PrivateMounts;

TEST_F(ClockSource, CounterThatTheKernelDistrustsIsNotUsed) {
  const std::string source = "/sys/devices/system/clocksource/clocksource0/current_clocksource";
  if (!fs::exists(source)) GTEST_SKIP() << "there is no " << source;
  shell("echo hpet > source && mount --bind source " + source);
  const Run run = recover(inside({E2E_INTERPOSED, "really_silent", "20"}));
  expect_true_times(run.records, 2, 0);
  std::ifstream buffer(buffer_files().at(0));
  buffer.seekg(offsetof(ring::Header, identity) + offsetof(ring::Identity, counter_clock));
  EXPECT_EQ(buffer.get(), 0);
}

}  // namespace
}  // namespace lookback::testing
