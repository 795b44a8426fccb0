// --locks and --alloc, on a program that is not linked with Lookback.
#include "profiler/fixture.hpp"

namespace lookback::testing {
namespace {

class Addons : public Profiler {
 protected:
  void SetUp() override {
    if (PROFILER_SANITIZED) GTEST_SKIP() << "a sanitizer's run-time can't be preloaded this late";
  }

  // The begin and the end of the program's one wait.
  [[nodiscard]] Records the_wait() const {
    Records wait = named(print("t"), "lookback.lock");
    EXPECT_THAT(column(wait, "/kind"), ElementsAre("begin", "end"));
    wait.resize(2);
    return wait;
  }
};

TEST_F(Addons, WaitNamesTheLockTheWaiterAndTheHolder) {
  struct Case {
    std::string wait, lock, waiter, holder;
  };
  for (const Case& each : {Case{"mutex", "table_lock", "work::want_table", "work::hold_table"},
                           Case{"read", "index_lock", "work::read_index", "work::hold_index"},
                           Case{"write", "index_lock", "work::write_index", "work::hold_index"}}) {
    const int holder = std::stoi(record({"--locks"}, {program("waits"), each.wait}).out);
    const Records wait = the_wait();
    const Json& fields = wait[0].at("fields");
    EXPECT_EQ(fields["wait"], each.wait);
    EXPECT_EQ(fields["lock_name"], each.lock);
    EXPECT_EQ(fields["holder_tid"], holder);
    EXPECT_EQ(fields["holder_function"], each.holder);
    EXPECT_THAT(path_from(wait[0], each.waiter), ElementsAre(each.waiter, "work::contend", "main"));
    EXPECT_FALSE(wait[0].contains("truncated"));
    EXPECT_GE(wait[1]["duration_ns"], 19'000'000);
    EXPECT_TRUE(is_in(only(print("t"), "lookback.unlock"), each.holder));
    EXPECT_THAT(profile({"--view", "blocked"}),
                ContainsRegex(each.wait + " " + each.lock + " +" + each.holder + " on thread " +
                              std::to_string(holder)));
  }
}

TEST_F(Addons, WaitForAConditionHasItsResult) {
  record({"--locks"}, {program("waits"), "condition"});
  const Records wait = the_wait();
  EXPECT_EQ(wait[0].at("fields")["wait"], "condition");
  EXPECT_EQ(wait[0]["fields"]["lock_name"], "never_signalled");
  EXPECT_TRUE(is_in(wait[0], "work::time_out"));
  EXPECT_EQ(wait[1]["fields"]["result"], ETIMEDOUT);
}

TEST_F(Addons, CancelledWaitEnds) {
  record({"--locks"}, {program("waits"), "cancel"});
  EXPECT_EQ(the_wait()[1]["fields"]["result"], ECANCELED);
}

TEST_F(Addons, DeadlockHasWaitedUntilTheEndOfTheRecording) {
  record({"--locks"}, {program("waits"), "deadlock"});
  const Records all = print("t");
  ASSERT_THAT(names_of(all), ElementsAre("lookback.lock", "lookback.still_waiting"));
  EXPECT_EQ(all[0]["fields"]["holder_function"], "work::deadlock");
  EXPECT_GE(weight_of("work::want_table", "blocked"), 19e6);
}

TEST_F(Addons, WaitOfAnIdleThreadEndsWithItsProcess) {
  record({"--locks"}, {"/bin/sh", "-c", R"("$0" abandon; "$0" mutex)", program("waits")});
  const Records all = print("t");
  const Json mark = only(all, "lookback.still_waiting");
  EXPECT_EQ(weight_of("work::wait_for_ever", "blocked"),
            mark["time_ns"].get<std::int64_t>() - all[0]["time_ns"].get<std::int64_t>());
}

TEST_F(Addons, ForkedChildHasNoneOfItsParentsWaiters) {
  record({"--locks"}, {program("waits"), "fork"});
  EXPECT_EQ(only(print("t"), "lookback.unlock")["pid"], the_wait()[0]["pid"]);
}

TEST_F(Addons, TheLoadersErrorIsLeftToTheProgram) {
  EXPECT_EQ(record({"--locks", "--alloc"}, {program("waits"), "look-up"}).status, 0);
}

TEST_F(Addons, ProgramBuiltWithAddressSanitizerRuns) {
  write_file(work_folder() / "a.c", "#include <stdlib.h>\nint main() { free(malloc(12345)); }");
  if (!can_run("gcc -fsanitize=address -fno-builtin a.c"))
    GTEST_SKIP() << "missing package: libasan";
  if (!can_run("./a.out")) {
    GTEST_SKIP() << "GCC's AddressSanitizer does not work here";
  }
  record({"--locks", "--alloc-every", "1"}, {"./a.out"});
  EXPECT_EQ(weight_of(";main", "alloc"), 12345);
}

TEST_F(Addons, UncontendedLocksWriteNothing) {
  record({"--locks"}, {program("waits"), "alone", "10000"});
  EXPECT_THAT(print("t"), IsEmpty());
}

TEST_F(Addons, CheckedRecursiveAndRobustMutexesAnswerAsUsual) {
  record({"--locks"}, {program("waits"), "unusual"});
  EXPECT_EQ(the_wait()[1]["fields"]["result"], EDEADLK);
}

TEST_F(Addons, RulesForTheProgramsOwnSitesLeaveThemAlone) {
  record({"--locks", "--enable=-*", "--filter", "tid == 0"}, {program("waits"), "condition"});
  EXPECT_EQ(the_wait()[1]["fields"]["result"], ETIMEDOUT);
}

TEST_F(Addons, EveryAllocationIsExactWithAGapOfOne) {
  record({"--alloc-every", "1", "--locks"}, {program("waits"), "allocate", "20"});
  EXPECT_EQ(weight_of("work::churn", "alloc"), 200 * 300);
  EXPECT_EQ(weight_of("work::nibble", "alloc"), 100);
  EXPECT_EQ(weight_of("operator new", "alloc"), 0);
  EXPECT_EQ(weight_of("work::leak", "alloc"), 20 * 1000);
  EXPECT_EQ(weight_of("work::grow", "alloc"), 700 + 90'000 + 5000);
  EXPECT_EQ(weight_of("work::churn", "live"), 0);
  EXPECT_EQ(weight_of("work::leak", "live"), 20 * 1000);
  EXPECT_EQ(weight_of("work::grow", "live"), 90'000);
}

// With 2,400 samples of the leak, 15% is over seven standard deviations.
TEST_F(Addons, SampledAllocationsAddUpToTheBytesAllocated) {
  record({"--alloc-every", "8k"}, {program("waits"), "allocate", "20000"});
  EXPECT_NEAR(weight_of("work::churn", "alloc"), 60e6, 9e6);
  EXPECT_NEAR(weight_of("work::leak", "live"), 20e6, 3e6);
  EXPECT_EQ(weight_of("work::churn", "live"), 0);
  EXPECT_THAT(profile({"--view", "live"}), ContainsRegex("from 2,[0-9]{3} samples"));
}

TEST_F(Addons, TheyAreFoundFromAMovedCommandOrTheirLackIsNamed) {
  const std::string command = install(command_path(), "new place/bin/lookback");
  const Arguments line{command, "record",         "-o",       "t", "--locks",
                       "--",    program("waits"), "condition"};
  const Outcome refused = run(line);
  EXPECT_EQ(refused.status, 125);
  EXPECT_THAT(refused.err, HasSubstr("liblookback-locks.so, which is missing"));

  const fs::path addon = "lib/lookback/liblookback-locks.so";
  install(fs::path(command_path()).parent_path() / ".." / addon, "new place" / addon);
  ASSERT_EQ(run(line).status, 0);
  EXPECT_EQ(the_wait()[1]["fields"]["result"], ETIMEDOUT);
}

}  // namespace
}  // namespace lookback::testing
