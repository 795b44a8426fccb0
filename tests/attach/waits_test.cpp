// --waits, from each of its sources.
#include <sys/stat.h>

#include "fixture.hpp"

namespace lookback::testing {
namespace {

Records waits_in(const Records& begins, const std::string& function) {
  Records found = begins;
  std::erase_if(found, [&](const Json& wait) {
    return std::ranges::count(wait.at("stack").get<Arguments>(), function) == 0;
  });
  return found;
}

using KernelWaits = WithProbes;

TEST_F(KernelWaits, MutexLeadsToItsHolder) {
  EXPECT_THAT(record({"--waits", "--probe", "post_entry"}, {program("blocking"), "mutex"}).err,
              ContainsRegex("waits +[0-9]+ from the kernel"));
  EXPECT_THAT(
      verdict("post_entry"),
      ContainsRegex(
          "waited .* for futex ledger_mutex, called from post_entry.*, until holder .* woke it; "
          "meanwhile that thread waited .* in clock_nanosleep, called from rebuild_ledger"));
}

TEST_F(KernelWaits, SocketLeadsToTheOtherProcess) {
  record({"--waits", "--probe", "ask"}, {program("blocking"), "server"});
  EXPECT_THAT(
      verdict("ask"),
      ContainsRegex(
          "waited .* in read\\(127.0.0.1:[0-9]+\\), called from ask.*, until server .* woke it; "
          "meanwhile that thread waited .* in clock_nanosleep, called from answer_slowly"));
}

TEST_F(KernelWaits, TimerHasNoWakerAndIsFollowedByTheWaitForACpu) {
  // The timer's interrupt comes while another traced process has the CPU.
  record({"--waits"}, {"taskset", "-c", "0", "sh", "-c",
                       "while :; do :; done & \"$0\" nap; kill $!", program("blocking")});
  const Records naps = waits_in(edges("lookback.wait", "begin"), "rebuild_ledger");
  ASSERT_THAT(naps, SizeIs(1));
  EXPECT_EQ(naps[0]["fields"], parse_json(R"({"call": "clock_nanosleep", "wait": "sleep"})"));
  Records states = edges("lookback.sched", "sched");
  std::erase_if(states, [&](const Json& state) {
    return state["tid"] != naps[0]["tid"] || state["time_ns"] < naps[0]["time_ns"];
  });
  states.resize(3);
  EXPECT_EQ(column(states, "/fields/state"), parse_json(R"(["blocked", "preempted", "running"])"));
}

TEST_F(KernelWaits, EachCountsOnceInTheProfile) {
  record({"--waits"}, {program("blocking"), "nap"});
  EXPECT_THAT(
      lookback({"profile", "t", "--view", "blocked"}).out,
      ::testing::StartsWith(std::to_string(edges("lookback.wait", "end").size()) + " wait"));
}

TEST_F(KernelWaits, WaitThatBeganBeforeTheRecordingHasItsStackAndItsWaker) {
  ASSERT_EQ(mkfifo((work_folder() / "fifo").c_str(), 0600), 0);
  Child subject = start({program("blocking"), "fifo"});
  subject.read_line();
  wait_until_blocked(subject.pid_text());
  Child first = attach(subject, {"--waits"});
  stop(first);
  EXPECT_THAT(lookback({"summary", "t"}).out,
              ContainsRegex("in read\\(.*/fifo\\), called from read_fifo"));
  Child second = attach(subject, {"--waits"});
  write_file(work_folder() / "fifo", "x");
  second.wait();
  const Json fields = waits_in(edges("lookback.wait", "begin"), "read_fifo").at(0)["fields"];
  EXPECT_EQ(fields["began_earlier"], true);
  EXPECT_EQ(fields["waker"], "attach_test (" + std::to_string(getpid()) + ")");
}

TEST_F(KernelWaits, OneThatTheProfileLibrarySeesTooCountsOnce) {
  record({"--waits", "--syscalls", "--probe", program("blocking") + ":post_entry"},
         {command_path(), "run", "--", program("blocking"), "mutex"});
  EXPECT_THAT(verdict("post_entry"), ContainsRegex("for mutex ledger_mutex, which holder .* held"));
  double total = 0;
  for (const std::string& line :
       lines_of(lookback({"profile", "t", "--view", "blocked", "--folded"}).out)) {
    if (line.find("rebuild_ledger") != std::string::npos)
      total += std::stod(line.substr(line.rfind(' ')));
  }
  const Records ends = print("t", {"--channel", "lookback.waits", "--filter",
                                   "call == 'clock_nanosleep' && duration > 0ns"});
  EXPECT_NEAR(total, ends.back()["duration_ns"].get<double>(), 0.4 * total);
}

class UnprivilegedWaits : public Attach {
 protected:
  // Root's rights are given up, and any other user has none.
  [[nodiscard]] static Arguments confined(const Arguments& command) {
    return geteuid() != 0
               ? command
               : join({"setpriv", "--bounding-set=-all", "--inh-caps=-all", "--"}, command);
  }
  void SetUp() override {
    if (run(confined({"true"})).status != 0) GTEST_SKIP() << "capabilities can't be dropped here";
  }
};

TEST_F(UnprivilegedWaits, CommandGetsTheProfileLibrary) {
  const Outcome recorded = run(confined(
      {command_path(), "record", "-o", "t", "--waits", "--", program("blocking"), "server"}));
  EXPECT_THAT(recorded.err, HasSubstr("from the profile library"));
  EXPECT_THAT(waits_in(edges("lookback.wait", "begin"), "answer_slowly"), Not(IsEmpty()));
}

TEST_F(UnprivilegedWaits, RunningProcessIsPolled) {
  ASSERT_EQ(mkfifo((work_folder() / "fifo").c_str(), 0600), 0);
  Child subject = start(confined({program("blocking"), "fifo"}));
  subject.read_line();
  wait_until_blocked(subject.pid_text());
  const Outcome recorded = run(confined({command_path(), "record", "-o", "t", "--waits",
                                         "--duration", "500ms", "--pid", subject.pid_text()}));
  EXPECT_THAT(recorded.err, HasSubstr("from /proc"));
  const Json wait = edges("lookback.wait", "begin").at(0);
  EXPECT_EQ(wait["fields"]["polled"], true);
  // Yama lets only a parent look.
  if (recorded.err.find("the right to ptrace") != std::string::npos) {
    EXPECT_THAT(wait["fields"]["call"].get<std::string>(), HasSubstr("pipe"));
  } else {
    EXPECT_THAT(lookback({"summary", "t"}).out,
                ContainsRegex("in read\\(.*/fifo\\), called from read_fifo"));
  }
}

TEST_F(UnprivilegedWaits, OtherSourcesAreRefusedWithWhatTheyNeed) {
  for (const std::string option :
       {"--syscalls=*", "--kernel=sched:*", "--probe=main", "--usdt=*"}) {
    const Outcome refused = run(
        confined({command_path(), "record", "-o", "t", option, "--", program("probed"), "none"}));
    EXPECT_EQ(refused.out, "");
    EXPECT_THAT(refused.err, HasSubstr("root")) << option;
  }
  EXPECT_THAT(run(confined({command_path(), "doctor"})).out,
              AllOf(ContainsRegex("waits +limited"), ContainsRegex("system calls +no"),
                    HasSubstr("the least that will do is CAP_PERFMON")));
}

}  // namespace
}  // namespace lookback::testing
