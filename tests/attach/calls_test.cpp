// --syscalls and --kernel.
#include <map>
#include <set>
#include <sstream>

#include "fixture.hpp"

namespace lookback::testing {
namespace {

using SystemCalls = WithTracepoints;

TEST_F(SystemCalls, HaveThePathsAndFilesThatTheyHadThen) {
  record({"--syscalls"}, {program("blocking"), "files"});
  const Records writes = print("t", {"--events", "syscall.write", "--filter", "count == 3"});
  ASSERT_THAT(writes, SizeIs(200));
  for (std::size_t at = 0; at < writes.size(); ++at)
    EXPECT_THAT(writes[at]["fields"].value("file", ""),
                ::testing::EndsWith("file-" + std::to_string(100 + at)));
  const std::string text = lookback({"print", "t"}).out;
  EXPECT_THAT(text,
              ContainsRegex(
                  "syscall.openat +path=\"no/such file\"[^\n]*\n[^\n]*result=-2 error=\"?ENOENT"));
  EXPECT_THAT(text, ContainsRegex("path=\"?file-100\"? new_path=\"?renamed"));
  EXPECT_THAT(text, AllOf(ContainsRegex("path=\"?untouched"), HasSubstr("path=\"in the child\"")));
}

TEST_F(SystemCalls, DescriptorIsNeverNamedAfterALaterFile) {
  Child subject = start_subject(program("blocking"));
  Child recorder = attach(subject, {"--syscalls", "write"});
  play(subject, "descriptors");
  stop(recorder);
  Records writes = edges("syscall.*", "begin");
  std::erase_if(writes, [](const Json& write) { return write["fields"]["fd"] == 1; });
  ASSERT_THAT(names_of(writes), AllOf(SizeIs(200), Each("syscall.write")));
  for (const Json& write : writes) {
    const Json& fields = write["fields"];
    EXPECT_THAT(fields.value("file", ""), Not(HasSubstr(fields["count"] == 1 ? "socket" : "pipe")));
  }
  EXPECT_THAT(writes.back()["fields"].value("file", ""), HasSubstr("socket"));
}

TEST_F(SystemCalls, DescriptorThatWasNotOpenYetHasNoName) {
  Child subject = start_subject(program("blocking"));
  Child recorder = attach(subject, {"--syscalls=write"});
  play(subject, "early");
  stop(recorder);
  const Records writes = print("t", {"--events", "syscall.write", "--filter", "fd == 99"});
  EXPECT_EQ(column(writes, "/fields/file"), parse_json(R"([null, "/dev/null"])"));
}

TEST_F(SystemCalls, OptionTakesNoWordOfTheCommand) {
  EXPECT_EQ(lookback({"record", "-o", "a", "echo", "--syscalls", "x", "-p", "1"}).out,
            "--syscalls x -p 1\n");
  EXPECT_EQ(lookback({"record", "-o", "t", "--syscalls", "mkdir", "-p", "made"}).status, 0);
  EXPECT_THAT(edges("syscall.mkdir*", "end"), SizeIs(1));
}

TEST_F(SystemCalls, AreCountedAsStraceCountsThem) {
  // The same environment and output give the same calls.
  record({"--syscalls"}, {"env", "-i", program("blocking"), "files"});
  std::map<std::string, int> counted;
  for (const std::string& name : names_of(edges("syscall.*", "end")))
    ++counted[name.substr(name.find('.') + 1)];
  ASSERT_EQ(run({"strace", "-f", "-c", "-U", "name,calls", "-o", "counts", "env", "-i",
                 program("blocking"), "files"})
                .status,
            0);
  // strace counts the exec that starts the command, and no call that never returns.
  std::map<std::string, int> expected{{"execve", -1}, {"exit_group", 2}};
  for (const std::string& line : lines_of(read_file(work_folder() / "counts"))) {
    std::istringstream words(line);
    std::string name;
    if (int calls = 0; words >> name >> calls && name != "total") expected[name] += calls;
  }
  EXPECT_EQ(counted, expected);
}

TEST_F(SystemCalls, NameTheirPeersAndAreChosenByGlob) {
  record({"--syscalls=syscall.conn*,read"}, {program("blocking"), "server"});
  const Json connect = edges("syscall.connect", "begin").at(0);
  const std::string peer = connect["fields"]["address"];
  EXPECT_THAT(peer, HasSubstr("127.0.0.1:"));
  EXPECT_THAT(print("t", {"--events", "syscall.read", "--filter", "file == '" + peer + "'"}),
              SizeIs(1));
  EXPECT_THAT(edges("syscall.*,-syscall.read,-syscall.connect", "begin"), IsEmpty());
  EXPECT_THAT(refusal({"--syscalls=fsynk"}, {"true"}),
              HasSubstr("matches no system call; the nearest is 'fsync'"));
}

TEST_F(SystemCalls, HaveTheirPathsAndWakersInsideAPidNamespace) {
  const Outcome recorded =
      run({"unshare", "--pid", "--fork", "--mount-proc", command_path(), "record", "-o", "t",
           "--syscalls", "--waits", "--", "sh", "-c",
           "until test -e go; do :; done & sleep 0.2; touch go; exec \"$0\" mutex",
           program("blocking")});
  ASSERT_EQ(recorded.status, 0) << recorded;
  EXPECT_THAT(
      lookback({"print", "t"}).out,
      AllOf(ContainsRegex("path=\"?go"), ContainsRegex("ledger_mutex.* waker_tid=[0-9][0-9]? ")));
}

using KernelTracepoints = WithTracepoints;

TEST_F(KernelTracepoints, HaveTheKernelsNamesAndFields) {
  record({"--kernel", "sched:sched_process_e*", "--kernel", "raw_syscalls:sys_enter"},
         {"env", program("blocking"), "nap"});
  EXPECT_EQ(edges("sched:sched_process_exec", "event").back()["fields"]["filename"],
            program("blocking"));
  EXPECT_EQ(edges("sched:sched_process_exit", "event").back()["fields"]["comm"], "attach_blocking");
  const Json last = edges("raw_syscalls:sys_enter", "event").back()["fields"];
  EXPECT_EQ(last["id"], SYS_exit_group);
  EXPECT_THAT(last["args"], SizeIs(6));
  EXPECT_THAT(refusal({"--kernel", "shed:*"}, {"true"}), HasSubstr("matches no tracepoint"));
}

TEST_F(KernelTracepoints, OneThatCountsTimeIsRecordedOnceForEachHit) {
  record({"--kernel", "sched:sched_stat_runtime"}, {program("blocking"), "nap"});
  const Json times = column(edges("sched:*", "event"), "/fields/runtime");
  EXPECT_THAT(times, Not(IsEmpty()));
  EXPECT_GE(std::set(times.begin(), times.end()).size() * 2, times.size());
}

TEST_F(KernelTracepoints, GoWithSeveralSampledEventsInOneTrace) {
  const Outcome recorded =
      record({"--sample", "999", "--sample-on", "cpu-clock,page-faults", "--kernel",
              "sched:sched_process_exit"},
             {"sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done"});
  EXPECT_THAT(recorded.err, AllOf(HasSubstr("on cpu-clock"), HasSubstr("on page-faults")));
  const Records faults =
      print("t", {"--events", "lookback.sample", "--filter", "on == 'page-faults'"});
  EXPECT_THAT(column(faults, "/fields/period"), AllOf(Not(IsEmpty()), Each(1)));
  EXPECT_THAT(lookback({"profile", "t"}).out, HasSubstr("on cpu-clock"));
  EXPECT_THAT(lookback({"profile", "t", "--filter", "on == 'page-faults'"}).out,
              HasSubstr("on page-faults"));
}

}  // namespace
}  // namespace lookback::testing
