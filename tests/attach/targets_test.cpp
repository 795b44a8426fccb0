// --children and --name.
#include <sys/stat.h>

#include "fixture.hpp"

namespace lookback::testing {
namespace {

using Targets = WithTracepoints;

TEST_F(Targets, PresentChildrenAreTakenOnRequestAndOtherwiseMentioned) {
  ASSERT_EQ(mkfifo((work_folder() / "fifo").c_str(), 0600), 0);
  Child parent = start_subject(program("blocking"));
  play(parent, "fork");
  for (const bool with_children : {false, true}) {
    Child recorder = attach(parent, join({"--syscalls=getppid"},
                                         with_children ? Arguments{"--children"} : Arguments{}));
    write_file(work_folder() / "fifo", "x");
    EXPECT_EQ(parent.read_line(), "child done");
    const Outcome recorded = stop(recorder);
    EXPECT_EQ(recorded.err.find("has 1 running child process") == std::string::npos, with_children)
        << recorded;
    EXPECT_THAT(edges("syscall.getppid", "end"), SizeIs(with_children ? 1 : 0));
  }
}

TEST_F(Targets, NameIsFollowedAcrossRestartsAndNoChildCountsTwice) {
  const std::string name = "a-long-name-" + std::to_string(getpid()) + "-server";
  std::filesystem::copy_file(program("blocking"), work_folder() / name);
  Child recorder = attach({"record", "-o", "t", "--name", name, "--syscalls"});
  EXPECT_TRUE(has_said(recorder, "waits for one"));
  std::vector<int> pids;
  for (int life = 0; life < 2; ++life) {
    Child subject = start_subject("./" + name);
    pids.push_back(subject.pid());
    ASSERT_TRUE(wait_until([&] {
      play(subject, "none");
      return lookback({"print", "t", "--filter", "pid == " + subject.pid_text()})
                 .out.find("syscall.write") != std::string::npos;
    }));
    play(subject, "server");
    subject.finish();
  }
  stop(recorder);
  EXPECT_EQ(column(edges("syscall.connect", "end"), "/pid"), Json(pids));
  EXPECT_THAT(edges("syscall.accept", "begin"), SizeIs(2));
}

}  // namespace
}  // namespace lookback::testing
