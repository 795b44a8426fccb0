// A program behaves the same under `lookback run`.
#include "why/fixture.hpp"

namespace lookback::testing {
namespace {

class Manners : public Why, public ::testing::WithParamInterface<std::string> {};

TEST_P(Manners, AreUnchanged) {
  const Outcome alone = run({program("manners"), GetParam()});
  ASSERT_EQ(alone.status, 0) << alone;
  const Outcome profiled =
      lookback({"run", "--profile", "samples=1000", "--", program("manners"), GetParam()});
  EXPECT_EQ(profiled.status, 0) << profiled;
  EXPECT_EQ(profiled.out, alone.out);
  EXPECT_EQ(profiled.err, "");
  // A process that may no longer make the library's system calls can't remove its buffer either.
  if (!GetParam().starts_with("forbids_") || GetParam() == "forbids_timers") {
    EXPECT_THAT(buffer_files(), IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(
    Of, Manners,
    ::testing::Values("no_interruption", "same_errno", "cancellation", "children", "libraries",
                      "own_profiler", "waits_for_signals", "changes_ids", "small_stack",
                      "small_signal_stack", "fibers", "bad_stack", "recovers_from_faults",
                      "forbids_timers", "forbids_links", "nothing_added", "many_threads",
                      "orphan_fiber", "tiny_signal_stack", "exits_after_a_handled_fault",
                      "forbids_seeking", "forbids_pids"),
    [](const auto& each) { return each.param; });

class DueSample : public Why, public ::testing::WithParamInterface<std::string> {};

TEST_P(DueSample, DoesNotEndTheCall) {
  const Outcome outcome = lookback({"run", "--", program("interruptions"), GetParam()});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "ok\n");
}

INSTANTIATE_TEST_SUITE_P(In, DueSample,
                         ::testing::Values("sleeps", "polls", "semaphores", "queues", "pauses"),
                         [](const auto& each) { return each.param; });

TEST_F(Why, SignalThatComesWithASampleStillEndsTheCall) {
  const Outcome outcome = lookback({"run", "--", program("interruptions"), "real_signals"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "ok\n");
}

using RunCommand = Why;

TEST_F(RunCommand, BecomesTheCommandAndLeavesNothingBehind) {
  Child shell = start_lookback({"run", "--", "sh", "-c", "echo $$; echo a | cat; exec sleep 0.01"});
  const Outcome outcome = shell.finish();
  EXPECT_EQ(outcome.out, shell.pid_text() + "\na\n");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(buffer_files(), IsEmpty());
  EXPECT_EQ(lookback({"run", "--", "sh", "-c", "exit 7"}).status, 7);
}

TEST_F(RunCommand, NamesWhatIsWrong) {
  EXPECT_EQ(lookback({"run", "--", "no-such-program"}).status, 127);
  EXPECT_EQ(lookback({"run"}).status, 2);
  const Outcome typo = lookback({"run", "--profile", "usage,sampels", "--", "true"});
  EXPECT_EQ(typo.status, 2);
  EXPECT_THAT(typo.err, HasSubstr("'sampels' is not usage, waits"));
}

TEST_F(RunCommand, SummarySaysWhichPartSwitchedItselfOff) {
  Child child =
      start_lookback({"run", "--keep", "always", "--", program("manners"), "forbids_timers"});
  ASSERT_EQ(child.finish().status, 0);
  EXPECT_THAT(text_of({"summary", child.pid_text()}),
              HasSubstr("'samples' switched itself off, because a seccomp filter forbids"));
}

TEST_F(RunCommand, SamplesAThreadOfC11) {
  const Child service = start_service("c11_thread");
  EXPECT_GE(named(print(service.pid_text()), "lookback.sample").size(), 5);
}

TEST_F(RunCommand, FollowsAThreadThatIsRenamedAfterItHasRecorded) {
  const Child service = start_service("renamed");
  const Records requests = named(print(service.pid_text()), "request");
  ASSERT_THAT(requests, Not(IsEmpty()));
  EXPECT_EQ(requests.front().at("thread"), "why_service");
  EXPECT_EQ(requests.back().at("thread"), "later");
}

TEST_F(RunCommand, WorksBesideJemallocAndUnderGdb) {
  const Outcome beside =
      lookback({"run", "--", program("manners"), "children"},
               {{"LD_PRELOAD", "libjemalloc.so.2"}, {"ASAN_OPTIONS", "verify_asan_link_order=0"}});
  if (beside.err.find("cannot be preloaded") != std::string::npos)
    GTEST_SKIP() << "missing package: libjemalloc2";
  EXPECT_EQ(beside.out, "ok\n") << beside;
  const Outcome debugged =
      run({"gdb", "-batch", "-nx", "-ex", "run", "--args", program("service"), "outliers"},
          {{"DEBUGINFOD_URLS", ""}});
  EXPECT_THAT(debugged.out, HasSubstr("exited normally")) << debugged;
}

}  // namespace
}  // namespace lookback::testing
