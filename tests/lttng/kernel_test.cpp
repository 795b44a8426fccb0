// Threads in the kernel traces of LTTng and perf.
#include "lttng/fixture.hpp"
#include "lttng/made_trace.hpp"

namespace lookback::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class KernelTrace : public BesideLttng {
 protected:
  static std::string change(int time, int from, int state, int to) {
    return MadeTrace::event(0, time, from, state, to);
  }
  static std::string exit_of(int time, int tid) { return MadeTrace::event(1, time, tid); }
  static std::string dump(int time, int tid, int pid) {
    return MadeTrace::event(2, time, tid, pid);
  }
  static std::string fork_of(int time, int tid, int pid, int child_tid, int child_pid) {
    return MadeTrace::event(3, time, tid, pid, child_tid, child_pid);
  }
  static std::string exec_of(int time, int tid, int old_tid) {
    return MadeTrace::event(4, time, tid, old_tid);
  }

  void write_lttng(const std::string& release, const std::string& events) const {
    const MadeTrace trace{
        .events = {{"sched_switch", "i32 prev_tid; i32 prev_state; i32 next_tid;"},
                   {"sched_process_exit", "i32 tid;"},
                   {"lttng_statedump_process_state", "i32 tid; i32 pid;"},
                   {"sched_process_fork",
                    "i32 parent_tid; i32 parent_pid; i32 child_tid; i32 child_pid;"},
                   {"sched_process_exec", "i32 tid; i32 old_tid;"}},
        .domain = "kernel",
        .environment = "kernel_release = \"" + release + "\";"};
    trace.write(work_folder() / "trace", {MadeTrace::packet(0, 0, 1000, events)});
  }

  // Each sample starts with perf's tid, pid and CPU.
  void write_perf(const std::string& events) const {
    const std::string ids = "i32 perf_tid; i32 perf_pid; u32 perf_cpu; ";
    const MadeTrace trace{
        .events = {{"sched:sched_switch", ids + "i32 prev_pid; i32 prev_state; i32 next_pid;"},
                   {"cpu-clock", ids},
                   {"sched:sched_process_fork", ids + "i32 child_pid;"},
                   {"task:task_newtask", ids + "i32 pid; u32 clone_flags;"},
                   {"sched:sched_process_exit", ids + "i32 pid;"},
                   {"perf_comm", "i32 pid; i32 tid; string comm;"}},
        .domain = "kernel",
        .environment = R"(tracer_name = "perf"; release = "6.1.0";)"};
    trace.write(work_folder() / "trace", {MadeTrace::packet(0, 0, 1000, events)});
  }

  // Lines such as "10 41/43 running".
  [[nodiscard]] std::vector<std::string> history() const {
    std::vector<std::string> lines;
    for (const Json& record : print("trace", {"--events", "lookback.sched,lookback.exit"})) {
      EXPECT_EQ(record["channel"], "lookback.kernel");
      lines.push_back(record["time_ns"].dump() + ' ' + record["pid"].dump() + '/' +
                      record["tid"].dump() + ' ' + record.value("state", "exit"));
    }
    return lines;
  }
};

TEST_F(KernelTrace, ThreadHasItsPidBeforeTheTraceTellsIt) {
  write_lttng("6.1.0", change(10, 0, 0, 43) + change(20, 43, 1, 44) + dump(30, 43, 41) +
                           fork_of(40, 44, 42, 45, 45) + change(50, 44, 0, 43));
  EXPECT_THAT(history(), ElementsAre("10 41/43 running", "20 41/43 blocked", "20 42/44 running",
                                     "50 42/44 preempted", "50 41/43 running"));
  EXPECT_EQ(column(named(print("trace"), "sched_switch"), "/pid"), parse_json("[0, 41, 42]"));
}

TEST_F(KernelTrace, ThreadEndsAtItsLastSwitchAndIsNotBlockedAfterwards) {
  write_lttng("6.1.0", change(10, 0, 0, 43) + exit_of(20, 43) + change(30, 43, 2, 0) +
                           change(37, 0, 0, 43) + change(40, 43, 0x20, 0) + dump(50, 43, 43) +
                           change(900, 0, 0, 44));
  EXPECT_THAT(history(), ElementsAre("10 43/43 running", "30 43/43 blocked", "37 43/43 running",
                                     "40 43/43 exit", "900 0/44 running"));
  EXPECT_THAT(succeeded(lookback({"profile", "trace", "--view", "blocked", "--by", "thread"})),
              ::testing::ContainsRegex(" 7ns .*43/43"));
}

TEST_F(KernelTrace, StatesAreReadAsTheirKernelNumbersThem) {
  struct Case {
    std::string release;
    int state;
    int other_state;  // in which another thread leaves the CPU later
    std::string meaning;
  };
  for (const Case& one : std::vector<Case>{{"3.2.0", 0x200, 1, "preempted"},
                                           {"4.4.0-1-generic", 0x200, 1, "blocked"},
                                           {"4.4.0-1-generic", 0x40, 1, "exit"},
                                           {"4.4.0-1-generic", 0x800, 1, "preempted"},
                                           {"4.15.0", 0x80, 0x402, "exit"},
                                           {"4.15.0", 0x1000, 1, "preempted"},
                                           {"6.1.0", 0x10, 1, "exit"},
                                           {"6.1.0", 0x20, 1, "exit"},
                                           {"6.1.0", 0x40, 1, "blocked"},
                                           {"6.1.0", 0x80, 0x100, "blocked"},
                                           {"6.1.0", 0x100, 1, "preempted"},
                                           {"", 0x40, 1, "exit"}}) {
    write_lttng(one.release, change(10, 43, one.state, 44) + change(20, 44, one.other_state, 0));
    EXPECT_EQ(history().at(0), "10 0/43 " + one.meaning) << one.release << ' ' << one.state;
  }
}

TEST_F(KernelTrace, LaterEventsSettleAStateWithTwoMeanings) {
  write_lttng("", change(10, 43, 0x40, 44) + exit_of(15, 44) + change(20, 44, 0x80, 43));
  EXPECT_THAT(history(),
              ElementsAre("10 0/43 blocked", "10 0/44 running", "20 0/44 exit", "20 0/43 running"));
}

TEST_F(KernelTrace, ReusedTidStartsAfresh) {
  write_lttng("6.1.0", dump(5, 43, 41) + change(10, 43, 0x10, 50) + change(20, 50, 1, 43) +
                           dump(30, 43, 42) + change(40, 43, 0x10, 50) +
                           fork_of(50, 50, 50, 43, 43) + change(60, 50, 1, 43));
  EXPECT_THAT(history(), ElementsAre("10 41/43 exit", "10 50/50 running", "20 50/50 blocked",
                                     "20 42/43 running", "40 42/43 exit", "40 50/50 running",
                                     "60 50/50 blocked", "60 43/43 running"));
}

TEST_F(KernelTrace, ThreadThatExecsGivesUpItsTid) {
  write_lttng("6.1.0", dump(5, 43, 41) + change(10, 41, 0x20, 43) + exec_of(20, 41, 43) +
                           change(30, 41, 1, 0));
  EXPECT_THAT(history(),
              ElementsAre("10 0/41 exit", "10 41/43 running", "20 41/43 exit", "30 41/41 blocked"));
}

TEST_F(KernelTrace, PerfsIdsAndCpusAreRead) {
  constexpr int kCloneThread = 0x10000;
  write_perf(MadeTrace::event(5, 0, 50, 51, "worker") + MadeTrace::event(1, 10, 51, 50, 3) +
             MadeTrace::event(3, 20, 51, 50, 3, 52, kCloneThread) +
             MadeTrace::event(2, 21, 51, 50, 3, 52) +
             MadeTrace::event(0, 30, 51, 50, 3, 51, 1, 60) +
             MadeTrace::event(0, 40, 60, 59, 3, 60, 0, 52) +
             MadeTrace::event(0, 50, -1, -1, 3, 52, 0x10, 0));
  EXPECT_THAT(history(), ElementsAre("30 50/51 blocked", "30 59/60 running", "40 59/60 preempted",
                                     "40 50/52 running", "50 50/52 exit"));
  const Records records = print("trace");
  EXPECT_EQ(column(named(records, "lookback.sched"), "/fields/cpu"), parse_json("[3, 3, 3, 3]"));
  const Json sample = only(records, "cpu-clock");
  EXPECT_EQ(sample["pid"], 50);
  EXPECT_EQ(sample["tid"], 51);
  EXPECT_EQ(sample["thread"], "worker");
  EXPECT_EQ(lookback({"print", "trace"}).err, "");
}

TEST_F(KernelTrace, EventJustAfterTheLastSwitchIsStillTheDeadThreads) {
  write_perf(MadeTrace::event(0, 10, 51, 50, 0, 51, 0x10, 0) + MadeTrace::event(1, 11, 51, -1, 0));
  EXPECT_THAT(history(), ElementsAre("10 50/51 exit"));
  EXPECT_EQ(only(print("trace"), "cpu-clock")["pid"], 50);
}

TEST_F(KernelTrace, PerfOfOneProcessEndsItsThreadsAndSaysThatSwitchesAreMissing) {
  std::string events;
  for (int time = 1; time <= 5; ++time) events += MadeTrace::event(0, time, 51, 50, 0, 51, 1, 0);
  write_perf(events + MadeTrace::event(4, 10, 51, 50, 0, 51) + MadeTrace::event(1, 900, 50, 50, 0));
  EXPECT_EQ(history().back(), "10 50/51 exit");
  EXPECT_THAT(lookback({"print", "trace"}).err,
              HasSubstr("switches are missing before 4 of the trace's 5"));
}

TEST_F(KernelTrace, IdsOfAPidNamespaceAreNotMixedWithTheKernels) {
  write_perf(MadeTrace::event(0, 10, 2, 1, 0, 7002, 1, 0));
  EXPECT_THAT(history(), ElementsAre("10 0/7002 blocked"));
  EXPECT_THAT(lookback({"print", "trace"}).err, HasSubstr("pid namespace"));
}

}  // namespace
}  // namespace lookback::testing
