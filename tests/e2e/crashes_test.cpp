// What is left after a program dies.
#include <csignal>
#include <random>

#include "e2e/fixture.hpp"
#include "e2e/progress_file.hpp"

namespace lookback::testing {
namespace {

class Kills : public Scenarios {
 protected:
  void kill_at_random_moments(int rounds, const std::string& lanes) {
    std::mt19937 random(7);
    for (int round = 0; round < rounds && !HasFailure(); ++round) {
      SCOPED_TRACE(round);
      remove_buffers();
      const ProgressFile progress(work_folder() / "progress");
      Child child = start(program({"endless", std::to_string(ProgressFile::kWriters), "progress"}),
                          {{"LOOKBACK_CHANNELS", "default: size=64k lanes=" + lanes}});
      const std::uint64_t moment = 1 + random() % (1U << random() % 19);
      ASSERT_TRUE(wait_until([&] { return progress.total() >= moment; }));
      child.kill();

      const Records records = print(child.pid_text());
      EXPECT_TRUE(ticks_are_sound(records));
      // A call that had not returned may have been recorded, or be torn.
      const std::uint64_t written = Totals(records).written();
      EXPECT_GE(written, progress.total());
      EXPECT_LE(written, progress.total() + ProgressFile::kWriters);
      if (lanes == "own") expect_last_returned_calls(records, progress);
    }
  }

  static void expect_last_returned_calls(const Records& records, const ProgressFile& progress) {
    std::uint64_t read_up_to[ProgressFile::kWriters] = {};
    for (const Json& record : records) {
      const Json& values = record["fields"];
      if (values.empty()) continue;
      read_up_to[values["writer"].get<std::size_t>()] = values["n"].get<std::uint64_t>() + 1;
    }
    for (std::uint64_t writer = 0; writer < ProgressFile::kWriters; ++writer) {
      EXPECT_GE(read_up_to[writer], progress.returned(writer));
      EXPECT_LE(read_up_to[writer], progress.returned(writer) + 1);
    }
  }
};

TEST_F(Kills, LeaveEachThreadsLastReturnedCallAndNoWrongRecord) {
  kill_at_random_moments(300, "own");
}

TEST_F(Kills, LeaveExactCountsInSharedLanes) { kill_at_random_moments(100, "cpu"); }

using CrashLoops = Scenarios;

TEST_F(CrashLoops, KeepOnlyTheNewestBuffers) {
  Child living = start(program({"flood", "1", "1"}));
  living.read_line();
  run(program({"snapshot_to", buffer_folder() / "saved.buf"}));
  write_file(buffer_folder() / "notes.buf", "the user's own");
  std::vector<std::string> pids;
  for (int crash = 0; crash < 100; ++crash) {
    Child child = start(program({"ends", "SIGKILL"}));
    child.wait();
    pids.push_back(child.pid_text());
  }
  EXPECT_THAT(buffer_files(), SizeIs(3 + 32 + 1));
  EXPECT_THAT(print(pids[100 - 33]), Not(IsEmpty()));
  EXPECT_EQ(lookback({"print", pids[100 - 34]}).status, 1);
  EXPECT_EQ(lookback({"print", living.pid_text()}).status, 0);
  EXPECT_THAT(print(buffer_folder() / "saved.buf"), SizeIs(1));
}

TEST_F(CrashLoops, StayWithinTheBoundInBytes) {
  if (std::filesystem::space(buffer_folder()).available < 1U << 30) {
    GTEST_SKIP() << "needs 1 GiB in /dev/shm";
  }
  for (int crash = 0; crash < 6; ++crash) {
    run(program({"ends", "SIGKILL"}), {{"LOOKBACK_SIZE", "100M"}, {"LOOKBACK_PREFAULT", "1"}});
  }
  EXPECT_THAT(buffer_files(), SizeIs(2 + 1));
}

class Panic : public Scenarios {
 protected:
  Outcome crash(const Arguments& scenario, Environment environment = {}) {
    environment.emplace("LOOKBACK_PANIC", "3");
    return run(program(scenario), environment);
  }

  static void expect_last_three(const Outcome& outcome, const std::string& signal) {
    using ::testing::EndsWith;
    const std::size_t start = outcome.err.find("lookback: ");
    ASSERT_NE(start, std::string::npos) << outcome;
    std::vector<std::string> lines = lines_of(outcome.err.substr(start));
    std::erase_if(lines, [](const std::string& line) { return line.starts_with("own handler"); });
    EXPECT_THAT(lines, ElementsAre(HasSubstr(signal), EndsWith("early n=4"),
                                   HasSubstr("log.warn about to end by "),
                                   EndsWith(R"(last real=1.5 text="a\x1b")")));
  }
};

TEST_F(Panic, PrintsTheLastEventsAndDiesOfTheSameSignal) {
  for (const auto& [way, signal, name] : {std::tuple("fault", SIGSEGV, "SIGSEGV"),
                                          {"abort", SIGABRT, "SIGABRT"},
                                          {"overflow", SIGSEGV, "SIGSEGV"}}) {
    for (const char* const scenario : {"ends", "ends_on_thread"}) {
      const Outcome outcome = crash({scenario, way});
      EXPECT_EQ(outcome.signal, signal);
      expect_last_three(outcome, name);
    }
  }
}

TEST_F(Panic, WorksWithABrokenHeap) { expect_last_three(crash({"ends", "broken_heap"}), "SIG"); }

TEST_F(Panic, WorksInAForkedChildInSharedLanesAndWithoutAFile) {
  expect_last_three(crash({"ends_in_child", "overflow"}), "SIGSEGV");
  expect_last_three(
      crash({"ends", "abort"}, {{"LOOKBACK_CHANNELS", "logs: events=log.* lanes=cpu"}}), "SIGABRT");
  expect_last_three(crash({"ends", "abort"}, {{"LOOKBACK_DIR", "none"}}), "SIGABRT");
}

TEST_F(Panic, PassesTheSignalToTheEarlierHandler) {
  const Outcome fault = crash({"ends_with_own_handler", "fault"});
  expect_last_three(fault, "SIGSEGV");
  EXPECT_THAT(fault.err, ::testing::EndsWith("own handler: 0x1000\n"));
  EXPECT_EQ(fault.status, 42);
  EXPECT_EQ(crash({"ends_with_own_handler", "abort"}).status, 42);
}

TEST_F(Panic, IsSilentUnlessAskedForAndOnAnOrderlyEnd) {
  EXPECT_EQ(run(program({"ends", "fault"})).err, "");
  EXPECT_EQ(crash({"ends", "fault"}, {{"LOOKBACK_PANIC", "off"}}).err, "");
  EXPECT_EQ(crash({"ends", "SIGTERM"}).err, "");
  EXPECT_EQ(crash({"ends", "failure"}).err, "");
}

}  // namespace
}  // namespace lookback::testing
