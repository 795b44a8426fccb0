// `lookback watch`.
#include <csignal>

#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

class Triggers : public Live {
 protected:
  Child watch(const Arguments& options) {
    return start_until(join({"watch", pid(), "-o", "caught"}, options), "watching");
  }

  static std::int64_t time_of(const Json& record) { return record.at("time_ns"); }
};

// The buffer that outlives the server shows what the window should hold.
TEST_F(Triggers, CatchTheExamplesStallWithTheFullWindowOnBothSides) {
  constexpr std::int64_t kSide = 100'000'000;
  Child server = start({CONTROL_JOB_SERVER, "--rate", "1000"}, {{"LOOKBACK_SIZE", "64M"}});
  ASSERT_TRUE(wait_until([&] { return lookback({"list", server.pid_text()}).status == 0; }));
  const Outcome outcome = lookback({"watch", server.pid_text(), "-o", "caught", "--events",
                                    "ledger.compact", "--filter", "duration > 10ms", "--before",
                                    "100ms", "--after", "100ms", "--count", "1"});
  server.kill();
  ASSERT_EQ(outcome.status, 0) << outcome;
  EXPECT_EQ(outcome.out, "caught/incident-0001\n");
  EXPECT_THAT(outcome.err, AllOf(Not(HasSubstr("held only")), Not(HasSubstr("early"))));

  const Records window = print("caught/incident-0001");
  const Records stall = named(window, "ledger.compact");
  ASSERT_GE(stall.size(), 2U);
  EXPECT_GE(stall[1].at("duration_ns"), 20'000'000);
  const auto within_sides = [&](const Records& records) {
    std::vector<Json> kept;
    for (const Json& record : records) {
      if (time_of(record) >= time_of(stall[0]) - kSide &&
          time_of(record) <= time_of(stall[1]) + kSide)
        kept.push_back({record.at("tid"), record.at("seq")});
    }
    std::ranges::sort(kept);
    return kept;
  };
  EXPECT_THAT(within_sides(window), SizeIs(::testing::Gt(100U)));
  EXPECT_TRUE(within_sides(window) == within_sides(print(server.pid_text())));
  EXPECT_GE(time_of(window.front()), time_of(stall[0]) - kSide);
}

TEST_F(Triggers, OverlappingMatchesAreOneIncidentAndOldOnesNone) {
  launch();
  tell("alarm 1");
  Child watcher = watch({"--events", "alarm", "--before", "1h", "--after", "1h"});
  for (int code = 2; code <= 4; ++code) tell("alarm " + std::to_string(code));
  service().kill();
  const Outcome outcome = watcher.wait();
  EXPECT_EQ(outcome.out, "caught/incident-0001\n");
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("3 matches"), HasSubstr("ends early")));
  EXPECT_EQ(fields(print("caught/incident-0001"), "code"), Json({1, 2, 3, 4}));
}

TEST_F(Triggers, SeparateMatchesGetAFolderEachUpToTheCount) {
  launch();
  Child watcher =
      watch({"--filter", "code >= 10", "--before", "0", "--after", "1ms", "--count", "2"});
  for (const int code : {10, 20}) {
    tell("alarm 1");
    tell("alarm " + std::to_string(code));
    EXPECT_EQ(only(print(watcher.read_line()), "alarm").at("fields").at("code"), code);
  }
  EXPECT_THAT(watcher.wait().err, HasSubstr("2 incidents saved"));
}

TEST_F(Triggers, SayWhenTheBufferHeldTooLittleAndNameTheSizeNeeded) {
  launch({{"LOOKBACK_SIZE", "32k"}});
  tell("ticks 100000");
  Child watcher = watch({"--events", "alarm", "--before", "1min", "--after", "0", "--count", "1"});
  tell("alarm 1");
  EXPECT_THAT(
      watcher.wait().err,
      ::testing::ContainsRegex("held only .* not 60.0s.*lookback resize [0-9]+ '[0-9]+ [MG]iB'"));
}

// The watcher is held up twice, as one that is too slow would be.
TEST_F(Triggers, SaveTheMatchAndWhatLedToItThoughTheRingHasMovedOn) {
  launch({{"LOOKBACK_SIZE", "2M"}});
  Child watcher = start_lookback({"watch", pid(), "-o", "caught", "--events", "alarm", "--before",
                                  "1h", "--after", "0", "--count", "1"},
                                 slow_symbols());
  ASSERT_TRUE(wait_until([&] { return !watcher.err().empty(); }));
  control("enable", {"alarm", "--context", "stack"});
  watcher.stop();
  const std::uint64_t before = tell("ticks 100000");
  tell("alarm 1");
  // It copies the ring, and then waits for the symbols of the match while the service laps it.
  watcher.signal(SIGCONT);
  ASSERT_TRUE(wait_until([&] { return std::filesystem::exists(work_folder() / "held"); }));
  tell("ticks 100000");
  write_file(work_folder() / "go", "");
  const Outcome outcome = watcher.wait();
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("faster than this could read"), Not(HasSubstr("lookback resize"))));
  Records records = print("caught/incident-0001");
  const auto match =
      std::ranges::find(records, "alarm", [](const Json& one) { return one.at("name"); });
  ASSERT_NE(match, records.end());
  records.erase(match, records.end());
  EXPECT_EQ(records.back().at("fields").at("n"), before - 1);
  EXPECT_GE(Totals(records).read, 8192U);
  EXPECT_EQ(Totals(records).read + Totals(records).lost, before);
}

TEST_F(Triggers, RunACommandWithTheFolderAndNeverThroughAShell) {
  launch();
  const std::string folder = "a b; touch $(echo pwned)";
  Child watcher = start_until({"watch", pid(), "-o", folder, "--events", "alarm", "--after", "0",
                               "--count", "1", "--exec", "printf '<%s>' '$HOME'"},
                              "watching");
  tell("alarm 1");
  EXPECT_THAT(watcher.wait().out, HasSubstr("<$HOME><" + folder + "/incident-0001>"));
  EXPECT_FALSE(std::filesystem::exists(work_folder() / "pwned"));
}

TEST_F(Triggers, CommandThatHangsDoesNotKeepTheWatchFromStopping) {
  launch();
  // It says its pid, and lets go of the pipes that wait() reads to their end.
  Child watcher =
      start_until({"watch", pid(), "-o", "caught", "--events", "alarm", "--after", "0", "--count",
                   "1", "--exec", "sh -c 'echo $$; exec sleep 1000 >&- 2>&-'"},
                  "watching");
  tell("alarm 1");
  watcher.read_line();
  const pid_t command = std::stoi(watcher.read_line());
  watcher.signal(SIGTERM);
  EXPECT_THAT(watcher.wait().err, HasSubstr("1 incident saved"));
  EXPECT_EQ(::kill(command, SIGKILL), 0);
}

TEST_F(Triggers, IncidentsCanBePacked) {
  launch();
  Child watcher = start_until({"watch", pid(), "-o", "caught", "--events", "alarm", "--after", "0",
                               "--count", "1", "--pack"},
                              "watching");
  tell("alarm 1");
  EXPECT_EQ(watcher.wait().out, "caught/incident-0001.lbp\n");
  EXPECT_THAT(named(print("caught/incident-0001.lbp"), "alarm"), SizeIs(1));
}

TEST_F(Triggers, MistakesAreRefusedBeforeAnyWaiting) {
  launch();
  EXPECT_TRUE(is_refusal(attempt("watch", {"-o", "caught"}), 2, {"--events"}));
  EXPECT_TRUE(
      is_refusal(attempt("watch", {"-o", "caught", "--events", "alarm", "--exec", "nonesuch"}), 1,
                 {"nonesuch"}));
  const Outcome misspelt =
      attempt("watch", {"-o", "caught", "--events", "alarm", "--filter", R"(cod == "message")"});
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("'code'"));
  EXPECT_TRUE(std::filesystem::is_empty(work_folder()));
}

}  // namespace
}  // namespace lookback::testing
