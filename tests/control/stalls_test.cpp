// What holds up `record` must not hold up the program that it records.
#include <fcntl.h>
#include <sys/stat.h>
#include <termios.h>

#include <csignal>

#include "control/fixture.hpp"
#include "ring/files.hpp"
#include "ring/sanitizer.hpp"
#include "sources/perf/system.hpp"

namespace lookback::testing {
namespace {

// About 15 laps of the ring.
constexpr std::uint64_t kTicks = 20'000;

class Stalls : public Live {
 protected:
  // Starts a recorder whose first record needs symbols, which it can't read until release().
  Child hold_up_symbols(const Arguments& prefix = {}) {
    launch({{"LOOKBACK_SIZE", "64k"}});
    Child recorder = start(join(prefix, {command_path(), "record", "-o", "trace", "--pid", pid(),
                                         "--mode", "block", "--context", "stack=alarm"}),
                           slow_symbols());
    EXPECT_TRUE(wait_until([&] {
      return listed("channel", "default").at("mode") == "block" && !recorder.err().empty();
    }));
    tell("alarm 1");
    await_hold();
    return recorder;
  }

  void await_hold() {
    EXPECT_TRUE(wait_until([&] { return std::filesystem::exists(work_folder() / "held"); }));
  }
  void release() { write_file(work_folder() / "go", ""); }
};

TEST_F(Stalls, StoppedTerminalDoesNotPauseTheProgram) {
  const base::Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  ASSERT_TRUE(screen && unlockpt(screen.get()) == 0);
  const std::string name = ptsname(screen.get());
  const base::Descriptor terminal(open(name.c_str(), O_RDWR | O_NOCTTY | O_CLOEXEC));
  ASSERT_EQ(tcflow(terminal.get(), TCOOFF), 0);
  launch({{"LOOKBACK_SIZE", "64k"}});
  Child recorder = start({"sh", "-c", R"(exec "$@" 2>"$0")", name, command_path(), "record", "-o",
                          "trace", "--mode", "block", "--pid", pid()});
  ASSERT_TRUE(wait_until([&] { return listed("channel", "default").at("mode") == "block"; }));
  EXPECT_EQ(tell("ticks " + std::to_string(kTicks)), kTicks);
  service().finish();
  ASSERT_TRUE(wait_until([&] {
    return is_quiet_success(lookback({"print", "trace", "--last", "1"}));
  }));
  EXPECT_FALSE(recorder.has_ended());

  ASSERT_EQ(tcflow(terminal.get(), TCOON), 0);
  std::string shown;
  EXPECT_TRUE(wait_until([&] {
    for (char c = 0; read(screen.get(), &c, 1) == 1;) shown += c;
    return shown.find("lookback print trace") != std::string::npos;
  }));
  EXPECT_THAT(shown, ::testing::ContainsRegex("recording to trace.*recorded 20,000 events"));
  EXPECT_EQ(recorder.wait().status, 0);
}

TEST_F(Stalls, FullPipeDoesNotKeepACommandFromBeingStopped) {
  if (LOOKBACK_UNDER_TSAN) GTEST_SKIP() << "TSan holds a signal back until the write returns";
  const std::filesystem::path path = work_folder() / "pipe";
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  const base::Descriptor pipe(open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  while (write(pipe.get(), "x", 1) == 1) {
  }
  launch();
  tell("ticks 10");
  std::vector<Child> commands;
  for (const Arguments& words :
       std::vector<Arguments>{{"tail", pid()},
                              {"watch", pid(), "-o", "caught", "--events", "alarm"},
                              {"record", "-o", "trace", "--pid", pid()}}) {
    Child& command = commands.emplace_back(
        start(join({"sh", "-c", R"(exec "$@" >pipe 2>&1)", "sh", command_path()}, words)));
    ASSERT_TRUE(wait_until([&] {
      return (sources::status_number(command.pid(), "SigCgt", 16) >> (SIGTERM - 1) & 1) != 0;
    }));
    // `tail` has nothing to write until it has read the history.
    ASSERT_TRUE(words[0] != "tail" || wait_until([&] {
                  return sources::first_line_of("/proc/" + command.pid_text() + "/syscall")
                      .starts_with(std::to_string(SYS_write) + " 0x1 ");
                }));
    command.signal(SIGTERM);
  }
  for (Child& command : commands) EXPECT_EQ(command.wait().signal, SIGTERM);
}

TEST_F(Stalls, ReadingSymbolsDoesNotPauseTheProgram) {
  Child recorder = hold_up_symbols();
  EXPECT_EQ(tell("ticks " + std::to_string(kTicks)), kTicks);
  recorder.signal(SIGINT);
  // It lets the program go before it waits for the symbols.
  ASSERT_TRUE(wait_until([&] { return listed("channel", "default").at("mode") != "block"; }));
  release();
  EXPECT_THAT(recorder.wait().err, AllOf(HasSubstr("20,001 events"), HasSubstr("none lost")));
  const Records records = print("trace");
  EXPECT_THAT(only(records, "alarm").at("stack").get<Arguments>(), ::testing::Contains("main"));
  EXPECT_TRUE(ticks_are_sound(named(records, "tick")));
}

TEST_F(Stalls, BufferStaysUntilItsRecordsAreOnDisk) {
  Child recorder = start_lookback({"record", "-o", "trace", "--context", "stack", "--", "env", "-u",
                                   "LD_PRELOAD", CONTROL_SERVICE},
                                  slow_symbols());
  recorder.write_line("alarm 7");
  recorder.close_input();
  await_hold();
  // The recorder has copied all of the buffer once it no longer holds it.
  const std::filesystem::path file = buffer_files().at(0);
  const base::Descriptor buffer(open(file.c_str(), O_RDONLY | O_CLOEXEC));
  ASSERT_TRUE(wait_until([&] { return !ring::is_locked(buffer.get(), ring::Lock::consumer); }));
  EXPECT_TRUE(std::filesystem::exists(file));
  release();
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_THAT(buffer_files(), IsEmpty());
  EXPECT_THAT(names_of(print("trace")), ElementsAre("alarm"));
}

TEST_F(Stalls, WorkersFailureToWriteEndsTheRecording) {
  Child recorder = hold_up_symbols({"prlimit", "--fsize=100000"});
  tell("ticks " + std::to_string(kTicks));
  release();
  const Outcome outcome = recorder.wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("File too large"));
}

}  // namespace
}  // namespace lookback::testing
