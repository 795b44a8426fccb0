// What the tests of --waits, --syscalls, --probe and --usdt share.
#pragma once

#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "support/end_to_end.hpp"

namespace lookback::testing {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

class Attach : public EndToEnd {
 protected:
  static std::string program(const std::string& name) { return ATTACH_PROGRAMS "/attach_" + name; }

  // This asks the kernel itself, so that a fault of Lookback can't turn into a skipped test.
  [[nodiscard]] bool has_tracefs(const std::string& file) const {
    return run({"unshare", "-m", "sh", "-c",
                "mount -t tracefs none /sys/kernel/tracing; test -e /sys/kernel/tracing/" + file +
                    " && perf stat -e sched:sched_switch true"})
               .status == 0;
  }
  [[nodiscard]] bool has_program(const std::string& name) const {
    return run({"sh", "-c", "command -v " + name}).status == 0;
  }

  // Writes the trace "t".
  Outcome record(const Arguments& options, const Arguments& command) const {
    Outcome outcome =
        lookback(join(join({"record", "--force", "-o", "t"}, options), join({"--"}, command)));
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr("none lost"));
    return outcome;
  }

  [[nodiscard]] Child start_subject(const std::string& path) const {
    Child subject = start({path});
    EXPECT_EQ(subject.read_line(), "ready");
    return subject;
  }

  // Returns once it traces.
  [[nodiscard]] Child attach(const Arguments& arguments) const {
    Child recorder = start_lookback(arguments);
    EXPECT_TRUE(wait_until([&] { return has_said(recorder, "Ctrl-C") || recorder.has_ended(); }));
    EXPECT_FALSE(recorder.has_ended()) << recorder.err();
    return recorder;
  }
  [[nodiscard]] Child attach(const Child& subject, const Arguments& options) const {
    return attach(join({"record", "--force", "-o", "t", "--pid", subject.pid_text()}, options));
  }

  static bool has_said(const Child& child, const std::string& text) {
    return child.err().find(text) != std::string::npos;
  }

  static Outcome stop(Child& recorder) {
    recorder.signal(SIGINT);
    Outcome outcome = recorder.wait();
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome;
  }

  // Returns its last line.
  static std::string play(Child& subject, const std::string& scenario) {
    subject.write_line(scenario);
    for (;;) {
      if (std::string line = subject.read_line(); line.starts_with("done")) return line;
    }
  }

  static void wait_until_blocked(const std::string& pid) {
    EXPECT_TRUE(wait_until(
        [&] { return read_file("/proc/" + pid + "/stat").find(") S ") != std::string::npos; }));
  }

  [[nodiscard]] Records edges(const std::string& name, const std::string& kind,
                              const std::string& source = "t") const {
    Records found = print(source, {"--events", name});
    std::erase_if(found, [&](const Json& record) { return record.at("kind") != kind; });
    return found;
  }

  [[nodiscard]] std::string verdict(const std::string& span,
                                    const std::string& source = "t") const {
    const Outcome outcome = lookback({"explain", source, span, "--json"});
    EXPECT_EQ(outcome.status, 0) << outcome;
    return parse_json(outcome.out).value("verdict", outcome.out);
  }

  [[nodiscard]] std::string refusal(const Arguments& options, const Arguments& command) const {
    const Outcome outcome =
        lookback(join(join({"record", "-o", "refused"}, options), join({"--"}, command)));
    EXPECT_NE(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.out, "") << "the command ran";
    EXPECT_FALSE(std::filesystem::exists(work_folder() / "refused"));
    return outcome.err;
  }
};

class WithTracepoints : public Attach {
 protected:
  void SetUp() override {
    if (!has_tracefs("events/raw_syscalls")) GTEST_SKIP() << "tracepoints are denied here";
  }
};

class WithProbes : public Attach {
 protected:
  void SetUp() override {
#ifdef __x86_64__
    if (has_tracefs("uprobe_events")) return;
#endif
    GTEST_SKIP() << "uprobes are denied here";
  }
};

}  // namespace lookback::testing
