// The record that matters is kept, found and dated, in programs and on machines that make it hard.
#include <unistd.h>

#include <array>
#include <chrono>
#include <map>

#include "e2e/fixture.hpp"

namespace lookback::testing {
namespace {

class LockedMemory : public Scenarios {
 protected:
  Outcome lock(const std::string& when, int kib, const Environment& environment) {
    std::filesystem::remove(work_folder() / "saved.buf");
    return run({E2E_LOCKER, when, std::to_string(kib)}, environment);
  }
};

TEST_F(LockedMemory, ABufferNeedsOnlyItsSizeAndTheDocumentedExtra) {
  for (const auto& [size, kib] : {std::pair("64k", 64), {"1M", 1024}}) {
    for (const std::string when : {"before", "after"}) {
      const Outcome outcome = lock(when, kib + 1280, {{"LOOKBACK_SIZE", size}});
      if (outcome.status == 77) GTEST_SKIP() << "can't raise RLIMIT_MEMLOCK";
      ASSERT_TRUE(is_quiet_success(outcome)) << size << ' ' << when;
      EXPECT_EQ(fields(print("saved.buf", {"--last", "1"}), "n"), Json({49'999}));
    }
  }
}

TEST_F(LockedMemory, ABufferOverTheLimitIsMadeSmallerOrLeftOutWithAWarning) {
  const Outcome smaller = lock("before", 1800, {});
  if (smaller.status == 77) GTEST_SKIP() << "can't raise RLIMIT_MEMLOCK";
  EXPECT_TRUE(is_refusal(smaller, 0, {"RLIMIT_MEMLOCK", "smaller"}));
  EXPECT_EQ(fields(print("saved.buf", {"--last", "1"}), "n"), Json({49'999}));
  const Outcome none = lock("before", 512, {});
  EXPECT_EQ(none.status, 0);
  EXPECT_THAT(none.err, AllOf(HasSubstr("RLIMIT_MEMLOCK"), HasSubstr("nothing is recorded")));
}

using SmallBuffers = Scenarios;

TEST_F(SmallBuffers, StillHoldMegabytesOfTypesAndOfTheCommandsFilters) {
  Child child = start(program({"many_long_types", "5000"}), {{"LOOKBACK_SIZE", "1M"}});
  child.read_line();
  ASSERT_EQ(lookback({"enable", child.pid_text(), "later", "--filter", "n == 1"}).status, 0);
  ASSERT_TRUE(is_quiet_success(child.finish()));
  const Records records = print("saved.buf");
  ASSERT_THAT(records, SizeIs(5001));
  EXPECT_EQ(records[4999]["name"], "type." + std::string(200, 'x') + "4999");
  EXPECT_EQ(fields(named(records, "later"), "n"), Json({1}));
}

using QuietThreads = Scenarios;

TEST_F(QuietThreads, ThousandsKeepTheirLastRecordsThroughLapsOfTheRing) {
  constexpr std::uint64_t kThreads = 2000;
  constexpr std::uint64_t kSteps = 2;
  constexpr std::uint64_t kNoise = 5000;
  Child child = start(program(
      {"crowd_hangs", std::to_string(kThreads), std::to_string(kSteps), std::to_string(kNoise)}));
  child.read_line();
  const auto check = [&](const std::string& source) {
    const Records records = print(source);
    EXPECT_EQ(Totals(records).written(), 1 + kSteps * (kThreads + kNoise));
    EXPECT_LT(named(records, "noise").size(), kNoise);
    std::map<std::uint64_t, std::uint64_t> steps;
    for (const Json& record : named(records, "step")) {
      const std::uint64_t index = record["fields"]["index"];
      ASSERT_EQ(record["fields"]["step"], steps[index]++) << record;
      ASSERT_EQ(record["thread"], "w" + std::to_string(index)) << record;
    }
    EXPECT_EQ(named(records, "step").size(), kSteps * kThreads) << source;
  };
  check(child.pid_text());
  child.kill();
  check(child.pid_text());
  check("saved.buf");
}

class DeadBuffers : public Scenarios {
 protected:
  std::string end(const std::string& way, const Environment& environment = {}) {
    Child child = start(program({"ends", way}), environment);
    child.wait();
    return child.pid_text();
  }

  bool is_kept(const std::string& pid) { return lookback({"print", pid}).status == 0; }
};

TEST_F(DeadBuffers, ThatOfACrashOutlastsThoseOfOrderlyEnds) {
  const std::string crashed = end("fault");
  const std::string failed = end("failure");
  for (int count = 0; count < 40; ++count) end("_exit");
  EXPECT_TRUE(is_kept(failed));
  for (int count = 0; count < 40; ++count) end("failure");
  EXPECT_FALSE(is_kept(failed));
  EXPECT_TRUE(is_kept(crashed));
  EXPECT_THAT(buffer_files(), SizeIs(32 + 1));
}

TEST_F(DeadBuffers, APanicOutlastsKillsAndOldCrashesLeaveRoomForTheLatestRun) {
  const std::string crashed = end("fault", {{"LOOKBACK_PANIC", "1"}});
  for (int count = 0; count < 40; ++count) end("SIGKILL");
  const std::string latest = end("_exit");
  end("SIGKILL");
  EXPECT_TRUE(is_kept(crashed));
  EXPECT_TRUE(is_kept(latest));
}

TEST_F(DeadBuffers, TheNextStartRestoresTheBoundAfterHundredsDied) {
  for (int round = 0; round < 3; ++round) {
    remove_buffers();
    end("SIGKILL");
    const std::filesystem::path dead = buffer_files().at(0);
    // No pid is as high as these.
    for (int pid = 5'000'000; pid < 5'000'600; ++pid)
      std::filesystem::create_hard_link(dead, buffer_folder() / (std::to_string(pid) + "-1-1.buf"));
    end("exit");
    ASSERT_THAT(buffer_files(), SizeIs(32));
  }
}

using RemovedFiles = Scenarios;

TEST_F(RemovedFiles, PsStillListsTheProcessWithOrWithoutPrivilege) {
  // Opening a removed file through /proc takes a capability, which root can do without.
  std::vector<Arguments> ways{{}};
  if (geteuid() == 0) ways.push_back({"setpriv", "--bounding-set=-all", "--inh-caps=-all"});
  for (const Arguments& way : ways) {
    Child child = start(join(way, program({"two_moments"})));
    child.read_line();
    std::filesystem::remove_all(buffer_folder());
    const auto command = [&](const Arguments& words) {
      return run(join(join(way, {command_path()}), words));
    };
    const Json row = Json::parse(command({"ps", "--json"}).out);
    EXPECT_EQ(row["pid"], child.pid());
    EXPECT_EQ(row["state"], "running");
    EXPECT_EQ(row["file_removed"], true);
    EXPECT_THAT(command({"ps"}).out, HasSubstr("running, file removed"));
    const Outcome printed = command({"print", child.pid_text()});
    if (row["size"].is_null()) {
      EXPECT_TRUE(is_refusal(printed, 1, {"was removed", "root"}));
    } else {
      EXPECT_THAT(printed.out, HasSubstr("before"));
    }
    EXPECT_EQ(lookback({"ps", "--json"}, {{"LOOKBACK_DIR", work_folder()}}).out, "");
  }
}

// The program and the command both see shifted clocks, as they would on one machine.
class WallClock : public Scenarios {
 protected:
  static constexpr std::int64_t kHour = 3600;
  // How long the program waits between its two records, by CLOCK_MONOTONIC.
  static constexpr std::int64_t kPause = 600;

  void shift(std::int64_t step, std::int64_t suspend) {
    const std::array shifts{kPause + step + suspend, kPause + suspend, kPause};
    write_file(work_folder() / "shifts",
               {reinterpret_cast<const char*>(shifts.data()), sizeof shifts});
  }

  // Each record's date, in minutes after the program started by the real clock.
  std::vector<std::int64_t> dates(const std::string& source) {
    using namespace std::chrono;
    const Outcome outcome = lookback({"print", source, "--json"}, shifted_);
    std::vector<std::int64_t> all;
    for (const std::string& line : lines_of(outcome.out)) {
      const nanoseconds time(Json::parse(line).at("time_ns").get<std::int64_t>());
      all.push_back(round<minutes>(time - started_.time_since_epoch()).count());
    }
    return all;
  }

  Child start_program() {
    std::filesystem::remove(work_folder() / "shifts");
    Child child = start(program({"two_moments"}), shifted_);
    child.read_line();
    started_ = std::chrono::system_clock::now();
    return child;
  }

  std::chrono::system_clock::time_point started_;
  const Environment shifted_{{"LD_PRELOAD", E2E_SHIFTED_CLOCKS},
                             {"LOOKBACK_CLOCK", "monotonic"},
                             {"LOOKBACK_KEEP", "always"}};
};

TEST_F(WallClock, AStepCorrectsEveryRecord) {
  for (const std::int64_t hours : {1, -1}) {
    Child child = start_program();
    shift(hours * kHour, 0);
    EXPECT_THAT(dates(child.pid_text()), ElementsAre(hours * 60));
    child.finish();
    EXPECT_THAT(dates(child.pid_text()), ElementsAre(hours * 60, hours * 60 + 10));
  }
}

TEST_F(WallClock, ASuspendMovesOnlyLaterRecords) {
  Child child = start_program();
  shift(kHour, 2 * kHour);
  EXPECT_THAT(dates(child.pid_text()), ElementsAre(60));
  child.finish();
  EXPECT_THAT(dates(child.pid_text()), ElementsAre(60, 60 + 120 + 10));
  ASSERT_EQ(lookback({"snapshot", child.pid_text(), "-o", "trace"}).status, 0);
  EXPECT_THAT(dates("trace"), ElementsAre(60, 60 + 120 + 10));
}

}  // namespace
}  // namespace lookback::testing
