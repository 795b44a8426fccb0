// `lookback record --pid`, and long recordings.
#include <csignal>

#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

class Recorders : public Live {
 protected:
  Child attach(const Arguments& options = {}) {
    return start_until(join({"record", "-o", "trace", "--pid", pid()}, options), "recording to");
  }

  static Outcome interrupt(Child& recorder) {
    recorder.signal(SIGINT);
    Outcome outcome = recorder.wait();
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome;
  }

  std::vector<std::string> pieces() {
    std::vector<std::string> folders;
    for (const auto& entry : std::filesystem::directory_iterator(work_folder() / "trace")) {
      if (std::filesystem::exists(entry.path() / "metadata")) folders.push_back(entry.path());
    }
    std::ranges::sort(folders);
    return folders;
  }
};

TEST_F(Recorders, BeginWithTheHistoryAndLeaveItInTheBuffer) {
  launch();
  tell("ticks 100");
  Child recorder = attach();
  tell("ticks 50");
  EXPECT_THAT(interrupt(recorder).err, HasSubstr("150 events"));
  EXPECT_EQ(Totals(print("trace")).read, 150U);
  EXPECT_EQ(Totals(print(pid())).read, 150U);
}

TEST_F(Recorders, RestoreTheSettingsButKeepWhatOthersChanged) {
  launch();
  Child recorder = attach({"--size", "16M", "--enable", "db.row,-audit.*", "--context", "cpu"});
  EXPECT_EQ(listed("channel", "default").at("size"), 16 << 20);
  EXPECT_EQ(listed("channel", "default").at("mode"), "discard");
  control("disable", {"cache.*"});
  tell("sites");
  interrupt(recorder);
  EXPECT_THAT(names_of(print("trace")), ElementsAre("db.query", "db.row", "log.warn"));
  EXPECT_TRUE(only(print("trace"), "db.row").at("context").contains("cpu"));
  EXPECT_EQ(listed("channel", "default").at("size"), 8 << 20);
  EXPECT_EQ(listed("channel", "default").at("mode"), "overwrite");
  EXPECT_THAT(recorded_by("sites"), ElementsAre("db.query", "audit.login", "log.warn"));
  EXPECT_FALSE(only(print(pid()), "log.warn").contains("context"));
}

TEST_F(Recorders, SecondIsRefusedAndToldWhoHoldsTheBuffer) {
  launch();
  Child first = attach();
  const Arguments second{"record", "-o", "second", "--pid", pid(), "--duration", "1ms"};
  EXPECT_TRUE(is_refusal(lookback(second), 1, {"already", "pid " + first.pid_text()}));
  EXPECT_FALSE(std::filesystem::exists(work_folder() / "second"));
  first.kill();
  EXPECT_EQ(lookback(second).status, 0);
}

TEST_F(Recorders, TakeSeveralPidsAndEndWithTheLast) {
  Child other = start({CONTROL_SERVICE});
  other.read_line();
  launch();
  Child recorder = attach({"--pid", other.pid_text()});
  tell("ticks 3");
  service().finish();
  other.write_line("alarm 1");
  other.finish();
  EXPECT_THAT(recorder.wait().err, HasSubstr("2 processes"));
  const int first = service().pid();
  EXPECT_EQ(column(print("trace"), "/pid"), Json({first, first, first, other.pid()}));
}

TEST_F(Recorders, GoOnThroughAnExec) {
  launch();
  Child recorder = attach();
  tell("ticks 1");
  tell("exec");
  tell("alarm 1");
  service().kill();
  EXPECT_THAT(recorder.wait().err, HasSubstr("1 process"));
  EXPECT_THAT(names_of(print("trace")), ElementsAre("tick", "alarm"));
}

TEST_F(Recorders, RotateIntoPiecesThatReadAloneAndAsOne) {
  launch({{"LOOKBACK_SIZE", "64k"}});
  Child recorder = attach({"--mode", "block", "--rotate", "100k"});
  tell("ticks 12000");
  interrupt(recorder);
  const Records whole = print("trace");
  EXPECT_TRUE(ticks_are_sound(whole));
  EXPECT_EQ(Totals(whole).read, 12'000U);
  EXPECT_GE(pieces().size(), 3U);
  Records joined;
  for (const std::string& piece : pieces()) {
    std::filesystem::remove_all(work_folder() / "alone");
    std::filesystem::copy(piece, work_folder() / "alone", std::filesystem::copy_options::recursive);
    const Records records = print("alone");
    const Outcome other_reader = run({"babeltrace2", "alone"});
    EXPECT_TRUE(is_quiet_success(other_reader));
    EXPECT_EQ(lines_of(other_reader.out).size(), records.size());
    joined.insert(joined.end(), records.begin(), records.end());
  }
  EXPECT_TRUE(joined == whole);
}

TEST_F(Recorders, KeepOnlyTheNewestPieces) {
  launch({{"LOOKBACK_SIZE", "64k"}});
  Child recorder = attach({"--mode", "block", "--rotate", "100k", "--keep", "2"});
  tell("ticks 30000");
  EXPECT_THAT(interrupt(recorder).err, HasSubstr("removed"));
  EXPECT_THAT(pieces(), SizeIs(2));
  const Records ticks = named(print("trace"), "tick");
  EXPECT_EQ(ticks.back().at("fields").at("n"), 29'999);
  EXPECT_EQ(ticks.front().at("fields").at("n"), 30'000 - ticks.size());
}

TEST_F(Recorders, KeepASizeWithoutBeingToldToRotate) {
  launch({{"LOOKBACK_SIZE", "64k"}});
  Child recorder = attach({"--mode", "block", "--keep", "300 KB", "--keep", "7d"});
  tell("ticks 30000");
  EXPECT_THAT(interrupt(recorder).err, HasSubstr("removed"));
  const Records ticks = named(print("trace"), "tick");
  EXPECT_EQ(ticks.back().at("fields").at("n"), 29'999);
  EXPECT_THAT(ticks, SizeIs(::testing::AllOf(::testing::Gt(4000), ::testing::Lt(20'000))));
}

TEST_F(Recorders, PackAllThatWasWritten) {
  launch({{"LOOKBACK_SIZE", "64k"}});
  Child recorder = attach({"--mode", "block", "--pack"});
  tell("ticks 70000");
  interrupt(recorder);
  EXPECT_LT(std::filesystem::file_size(work_folder() / "trace"), 70'000U * 4);
  const Records whole = print("trace");
  EXPECT_TRUE(ticks_are_sound(whole));
  EXPECT_EQ(Totals(whole).read, 70'000U);
}

TEST_F(Recorders, LeaveAPackedFileThatReadsWhenTheyAreKilled) {
  launch();
  Child recorder = attach({"--pack"});
  tell("alarm 1");
  EXPECT_TRUE(wait_until([&] { return !print("trace").empty(); }));
  recorder.kill();
  const Outcome outcome = lookback({"print", "trace"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("alarm"));
  EXPECT_THAT(outcome.err, HasSubstr("did not finish"));
}

TEST_F(Recorders, RotateByTime) {
  launch();
  Child recorder = attach({"--rotate", "20ms"});
  std::uint64_t written = 0;
  EXPECT_TRUE(wait_until([&] {
    written = tell("ticks 1");
    return pieces().size() >= 3;
  }));
  interrupt(recorder);
  EXPECT_EQ(Totals(print("trace")).read, written);
}

TEST_F(Recorders, MakeARemovedBufferFolderAgainAndSayThatProgramsMayBeMissing) {
  launch({}, {command_path(), "record", "-o", "trace", "--size", "64k", "--", CONTROL_SERVICE});
  tell("alarm 1");
  ASSERT_TRUE(wait_until([&] {
    return lookback({"print", "trace"}).out.find("alarm") != std::string::npos;
  }));
  std::filesystem::rename(buffer_folder(), buffer_folder().string() + ".gone");
  std::filesystem::remove_all(buffer_folder().string() + ".gone");
  ASSERT_TRUE(wait_until([&] {
    std::error_code error;
    return std::ranges::any_of(
        std::filesystem::directory_iterator(buffer_folder(), error),
        [](const auto& entry) { return entry.path().extension() == ".ctl"; });
  }));
  tell("ticks 5000");
  tell("exec");
  tell("ticks 5000");
  const Outcome outcome = service().finish();
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("10,001 events"), HasSubstr("was removed"),
                                 Not(HasSubstr("none lost"))));
  EXPECT_THAT(buffer_files(), IsEmpty());
}

TEST_F(Recorders, UnknownShortOptionIsNamedAsOneButAGlobMayStartWithADash) {
  launch();
  for (const Arguments& words : std::vector<Arguments>{{"print", pid(), "-n", "5"},
                                                       {"tail", "-n", pid()},
                                                       {"stats", pid(), "-n"},
                                                       {"enable", pid(), "db.*", "-n", "5"}}) {
    EXPECT_TRUE(is_refusal(lookback(words), 2, {"'-n' is not an option of '" + words[0] + "'"}));
  }
  control("enable", {"-audit.login"});
  control("mark", {"-n", "5"});
}

// Damage shows which parts were decoded.
TEST_F(Recorders, TraceIsCutBySeekingPastWhatComesBefore) {
  launch();
  Child recorder = attach({"--mode", "block"});
  tell("ticks 200000");
  tell("alarm 1");
  interrupt(recorder);
  const std::string since = print("trace", {"--events", "alarm"}).at(0).at("time");
  for (const auto& entry : std::filesystem::directory_iterator(work_folder() / "trace")) {
    if (!entry.is_regular_file() || entry.file_size() < 1'000'000) continue;
    std::string bytes = read_file(entry.path());
    bytes[bytes.size() / 2 + 1000] ^= 1;
    write_file(entry.path(), bytes);
  }
  EXPECT_EQ(lookback({"print", "trace", "--events", "alarm"}).status, 3);
  EXPECT_EQ(lookback({"snapshot", "trace", "-o", "cut", "--since", since}).status, 0);
  EXPECT_EQ(print("cut").back().at("name"), "alarm");
}

}  // namespace
}  // namespace lookback::testing
