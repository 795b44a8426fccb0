#include "adapters/fixture.hpp"

namespace lookback::testing {
namespace {

using Top = Adapters;

TEST_F(Top, CountsEachSpanOnceAndEndsWithItsProcesses) {
  Child first = start_server();
  Child second = start_server();
  Child top = start_lookback({"top", first.pid_text(), second.pid_text(), "--json", "--interval",
                              "20ms", "--events", "request"});
  Records frames{parse_json(top.read_line())};
  for (int count = 0; count < 50; ++count) ask(count % 2 == 0 ? first : second, "quick");
  ask(first, "slow");
  (void)first.finish();
  (void)second.kill();
  while (const auto line = top.try_read_line()) frames.push_back(parse_json(*line));
  EXPECT_EQ(top.wait().status, 0);
  int count = 0;
  std::int64_t longest = 0;
  for (const Json& frame : frames) {
    for (const Json& span : frame.at("spans")) {
      EXPECT_EQ(span.at("name"), "request");
      count += span.at("count").get<int>();
      longest = std::max(longest, span.value("max_ns", std::int64_t{0}));
    }
  }
  EXPECT_EQ(count, 51);
  EXPECT_GE(longest, 80'000'000);
  EXPECT_THAT(column(frames.back().at("processes"), "/state"), ElementsAre("exited", "dead"));
  EXPECT_THAT(lookback({"top", second.pid_text()}).err, HasSubstr("is not running"));
}

TEST_F(Top, WithoutATerminalWritesABlockForEachInterval) {
  Child server = start_server({{"LOOKBACK_PROFILE", "-waits,-samples"}});
  const Outcome outcome =
      lookback({"top", server.pid_text(), "--count", "2", "--interval", "10ms"});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out,
              ContainsRegex("^([0-9:]{8}  0 records in [^\n]*\n\nNo span[^\n]*\n\nNo waits are "
                            "recorded[^\n]*\n\nNo samples are[^\n]*\n\n){2}$"));
}

using TopInTerminal = InTerminal;

TEST_F(TopInTerminal, ShowsAHangAndTheHotFunctionAndExplainsOnEnter) {
  Child server = start_server();
  ask(server, "busy");
  open_terminal(
      "stty -g >before; " + command_path() + " top " + server.pid_text() +
          " --interval 200ms; echo status $?; stty -g | cmp - before && echo restored; read line",
      120, 30);
  expect_screen(::testing::AllOf(ContainsRegex("\nparse +[0-9][^\n]*█"),
                                 ContainsRegex("\n1.00 +1 +save +[^\n]*serve +mutex ledger_mutex"),
                                 ContainsRegex("\n[0-9]+% +[^\n]*burn")));
  press("Up");
  press("Up");
  press("Down");
  press("Enter");
  expect_screen(ContainsRegex("This request had not ended after .*ledger_mutex.*Enter: back"));
  press("Enter");
  press("Space");
  expect_screen(ContainsRegex("P99 TREND.*Space: go on"));
  press("Space");
  ASSERT_EQ(tmux({"resize-window", "-x", "30", "-y", "8"}).status, 0);
  expect_screen(ContainsRegex("\nSPAN [^\n]*…\n.*\nUp, Down[^\n]*…"));
  ASSERT_EQ(tmux({"resize-window", "-x", "120", "-y", "30"}).status, 0);
  (void)server.kill();
  expect_screen(HasSubstr(server.pid_text() + ", dead)"));
  press("q");
  expect_screen(::testing::AllOf(HasSubstr("status 0\nrestored"), Not(HasSubstr("P99"))));
}

TEST_F(TopInTerminal, ControlCRestoresTheTerminal) {
  Child server = start_server();
  open_terminal("trap : INT; stty -g >before; " + command_path() + " top " + server.pid_text() +
                    "; stty -g | cmp - before && echo restored; read line",
                80, 24);
  expect_screen(HasSubstr("q: quit"));
  press("C-c");
  expect_screen(HasSubstr("restored"));
}

}  // namespace
}  // namespace lookback::testing
