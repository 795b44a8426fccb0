#include "branches/fixture.hpp"

namespace lookback::testing {
namespace {

class Stepping : public Traced {
 protected:
  void SetUp() override { SKIP_UNLESS_STEPPABLE(); }

  Texts step_within(const std::string& function, const Arguments& arguments, int status = 0) {
    return branches_in(
        record({"--branches", "--within", function}, join({program("plain")}, arguments), status));
  }

  static bool is_traced(const std::string& pid) {
    return read_file("/proc/" + pid + "/status").find("TracerPid:\t0\n") == std::string::npos;
  }

  // Once it has recorded a branch.
  Child attach_to(const Child& subject, const Arguments& options) {
    Child recorder = start_lookback(join(
        {"record", "--force", "-o", "trace", "--pid", subject.pid_text(), "--branches"}, options));
    EXPECT_TRUE(wait_until([&] {
      return recorder.has_ended() ||
             (recorder.err().find("recording to") != std::string::npos &&
              std::filesystem::exists(work_folder() / "trace/lookback/stacks"));
    }));
    return recorder;
  }
};

TEST_F(Stepping, GivesExactlyTheTakenBranchesOfAKnownPath) {
  const Records records =
      record({"--branches", "--branch-source", "stepping"}, {program("path")}, 7);
  EXPECT_THAT(
      branches_in(records),
      ElementsAre("jump again top", "jump again top", "call direct leaf", "return leaf copy",
                  "call indirect leaf", "return leaf skip", "jump skip next", "jump last finish"));
  EXPECT_THAT(recorded_.err, HasSubstr("branches 8 by stepping"));
}

TEST_F(Stepping, GetsThroughARestartableSequenceByEachWayOut) {
  if (run({program("sequence")}).status == 77) GTEST_SKIP() << "libc registers no sequences here";
  const Texts branches =
      branches_in(record({"--branches", "--within", "count"}, {program("sequence")}));
  EXPECT_EQ(recorded_.out, "5\n");
  EXPECT_EQ(std::ranges::count(branches, "call count committed"), 5);
  EXPECT_EQ(std::ranges::count(branches, "call count refused"), 2);
  EXPECT_THAT(recorded_.err, HasSubstr("inside restartable sequences are left out"));
}

TEST_F(Stepping, WithinAFunctionHasItsCalleesAndNothingElse) {
  const Texts branches = step_within("branchy", {"work"});
  EXPECT_EQ(std::ranges::count(branches, "call work branchy"), 5);
  EXPECT_EQ(std::ranges::count(branches, "return branchy work"), 5);
  EXPECT_EQ(std::ranges::count(branches, "call branchy leaf"), 3);
  EXPECT_EQ(std::ranges::count(branches, "call fib fib"), 14);
  EXPECT_THAT(branches, Not(Contains("jump work work")));
}

TEST_F(Stepping, NamesTheFileAndLineOfBothEnds) {
  const Json call = record({"--branches", "--within", "leaf()"}, {program("plain"), "spin"}).at(0);
  const Texts source = lines_of(read_file(BRANCHES_SUBJECT));
  EXPECT_THAT(call["to"].value("file", ""), ::testing::EndsWith("programs/subject.c"));
  EXPECT_EQ(call["kind"], "branch");
  EXPECT_THAT(source.at(call["from"]["line"].get<std::size_t>() - 1),
              HasSubstr("< turns; ++n) leaf()"));
  EXPECT_THAT(source.at(call["to"]["line"].get<std::size_t>() - 1), HasSubstr("void leaf(void)"));
}

TEST_F(Stepping, JumpThroughABadPointerEndsInTheGuiltyFunction) {
  EXPECT_EQ(step_within("jump_wild", {"wild", "1230"}, 128 + SIGSEGV).back(),
            "call jump_wild 0x1230");
  EXPECT_EQ(step_within("jump_wild", {"wild", "deadbeefdeadbeef"}, 128 + SIGSEGV).back(),
            "call jump_wild 0xdeadbeefdeadbeef");
}

TEST_F(Stepping, ReturnThroughASmashedStackEndsInTheGuiltyFunction) {
  EXPECT_EQ(step_within("smash", {"smash"}, 128 + SIGSEGV).back(),
            "return smash 0x4141414141414141");
  EXPECT_THAT(lookback({"print", "trace", "--last", "1"}).out,
              ContainsRegex("return  smash \\(subject.c:[0-9]+\\) -> 0x4141414141414141"));
}

TEST_F(Stepping, FollowsSignalHandlersAndLeavesByLongjmp) {
  const Texts branches = step_within("interrupted", {"signals"});
  EXPECT_EQ(std::ranges::count(branches, "call on_signal leaf"), 2);
  EXPECT_EQ(std::ranges::count(branches, "call interrupted leaf"), 1);
  EXPECT_THAT(branches, Contains(ContainsRegex("^signal .* on_signal$")).Times(2));
  EXPECT_THAT(branches, Not(Contains(HasSubstr("roomy"))));
  EXPECT_THAT(branches, Contains("call interrupted raise@plt").Times(2));
}

TEST_F(Stepping, FollowsThreadsForksAndExecs) {
  std::map<int, int> calls;
  std::set<int> processes;
  for (const Json& branch :
       record({"--branches", "--within", "spin"}, {program("plain"), "family"})) {
    if (function_of(branch, "to") == "leaf") ++calls[branch["tid"].get<int>()];
    processes.insert(branch["pid"].get<int>());
  }
  EXPECT_THAT(calls, ::testing::SizeIs(4));
  EXPECT_THAT(calls, ::testing::Each(::testing::Pair(::testing::_, 5)));
  EXPECT_EQ(processes.size(), 3U);
}

TEST_F(Stepping, StepsThroughTheCreationOfThreadsAndProcesses) {
  const Texts branches = step_within("family", {"family"});
  // Only the forked child is still inside the function.
  EXPECT_EQ(std::ranges::count(branches, "call spin leaf"), 5);
  EXPECT_EQ(branches.back(), "return family main");
}

TEST_F(Stepping, FindsAFunctionInAPluginThatIsLoadedLater) {
  const Texts branches = step_within("other", {"load", program("first"), program("other")});
  EXPECT_THAT(branches, Contains(ContainsRegex(" other$")));
  EXPECT_THAT(branches, Not(Contains(HasSubstr("first"))));
}

TEST_F(Stepping, SaysThatAFunctionIsMissingOrWasNeverEntered) {
  EXPECT_THAT(step_within("no_such", {"work"}), ::testing::IsEmpty());
  EXPECT_THAT(recorded_.err, HasSubstr("no program or library had a function 'no_such'"));
  EXPECT_THAT(step_within("smash", {"work"}), ::testing::IsEmpty());
  EXPECT_THAT(recorded_.err, HasSubstr("'smash' was never entered"));
}

TEST_F(Stepping, ProgramRunsOnAfterItsTracerDetachesOrIsKilled) {
  Child subject = start({program("plain"), "busy"});
  subject.read_line();
  for (const int signal : {SIGINT, SIGKILL, SIGKILL, SIGINT}) {
    for (const Arguments& options :
         {Arguments{"--within", "leaf"}, {"--branch-source", "stepping"}}) {
      Child recorder = attach_to(subject, options);
      if (recorder.err().find("ptrace_scope") != std::string::npos) GTEST_SKIP() << recorder.err();
      recorder.signal(signal);
      EXPECT_EQ(recorder.wait().status, signal == SIGINT ? 0 : 128 + SIGKILL);
      ASSERT_TRUE(wait_until([&] { return !is_traced(subject.pid_text()); }));
    }
  }
  const Outcome outcome = subject.finish();
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("unharmed"));
}

TEST_F(Stepping, JobControlStopsAndContinuesASteppedProgram) {
  Child subject = start({program("plain"), "busy"});
  subject.read_line();
  Child recorder = attach_to(subject, {"--within", "spin"});
  if (recorder.err().find("ptrace_scope") != std::string::npos) GTEST_SKIP() << recorder.err();
  subject.signal(SIGSTOP);
  subject.signal(SIGCONT);
  EXPECT_EQ(subject.finish().status, 0);
  EXPECT_EQ(recorder.wait().status, 0);
}

TEST_F(Traced, WrongOptionsForBranchesAndCallsAreRefused) {
  for (const auto& [options, cause] : std::map<Arguments, std::string>{
           {{"--within", "f"}, "--within needs --branches"},
           {{"--branches", "--within", " "}, "--within has an empty value"},
           {{"--branches", "--branch-source", "magic"}, "'magic' is not one of auto, compiled"},
           {{"--branches", "--branch-source", "hardware", "--within", "f"}, "only stepping"},
           {{"--depth", "2"}, "--depth needs --functions"},
           {{"--functions", "--depth", "0"}, "'0' is not a whole number from 1"}}) {
    const Outcome outcome = lookback(join(join({"record"}, options), {"--", "true"}));
    EXPECT_EQ(outcome.status, 2) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace lookback::testing
