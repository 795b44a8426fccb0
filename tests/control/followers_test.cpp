// `lookback tail`.
#include <csignal>

#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

class Followers : public Live {
 protected:
  Child tail(const Arguments& options = {}) {
    return start_lookback(join({"tail", pid(), "--json"}, options));
  }

  // A follower from now says nothing when it is ready, so this records until it answers.
  Records first_answer(Child& follower) {
    EXPECT_TRUE(wait_until([&] { return tell("alarm 1") == 0 && !follower.out().empty(); }));
    return read_until_named(follower, "alarm");
  }
};

TEST_F(Followers, EachGetEverythingAndEndWithTheProcess) {
  launch();
  tell("ticks 100");
  std::vector<Child> tails;
  for (int count = 0; count < 3; ++count) tails.emplace_back(tail()).read_line();
  tell("ticks 900");
  service().finish();
  for (Child& follower : tails) {
    const Outcome outcome = follower.wait();
    EXPECT_TRUE(is_quiet_success(outcome));
    const Records records = parse_records(outcome.out);
    EXPECT_TRUE(ticks_are_sound(records));
    EXPECT_EQ(Totals(records).read, 1000U);
  }
}

TEST_F(Followers, GetTheLastRecordOfAKilledProcess) {
  launch();
  Child follower = tail();
  first_answer(follower);
  follower.stop();
  tell("ticks 1");
  service().kill();
  follower.signal(SIGCONT);
  const Outcome outcome = follower.wait();
  EXPECT_TRUE(is_quiet_success(outcome));
  EXPECT_EQ(parse_records(outcome.out).back().at("name"), "tick");
}

TEST_F(Followers, GoOnThroughAnExec) {
  launch();
  tell("ticks 1");
  Child follower = tail();
  follower.read_line();
  tell("exec");
  tell("alarm 7");
  EXPECT_EQ(read_until_named(follower, "alarm").back().at("pid"), service().pid());
  service().finish();
  EXPECT_TRUE(is_quiet_success(follower.wait()));
}

TEST_F(Followers, FromNowSkipTheHistory) {
  launch();
  tell("ticks 100");
  Child follower = tail({"--from", "NOW"});
  EXPECT_THAT(names_of(first_answer(follower)), ElementsAre("alarm"));
}

TEST_F(Followers, TakeASelectionWhoseLastLimitsOnlyTheHistory) {
  launch();
  tell("queries 10");
  tell("ticks 5");
  Child follower = tail({"--events", "db.*", "--filter", "rows >= 5", "--last", "2"});
  follower.read_line();
  tell("queries 8");
  service().finish();
  EXPECT_EQ(fields(parse_records(follower.wait().out), "rows"), Json({8, 9, 5, 6, 7}));
}

TEST_F(Followers, GoOnFromASavedCursorWithNoGapOrRepeat) {
  launch();
  tell("ticks 10");
  service().kill();
  const Records all = parse_records(tail().wait().out);
  ASSERT_THAT(all, SizeIs(10));
  for (std::size_t seen = 1; seen <= all.size(); ++seen) {
    const Outcome rest = tail({"--from", all[seen - 1].at("cursor")}).wait();
    EXPECT_EQ(parse_records(rest.out), Records(all.begin() + static_cast<long>(seen), all.end()));
  }
}

TEST_F(Followers, WithAnOldCursorAreToldExactlyHowMuchTheyMissed) {
  launch({{"LOOKBACK_SIZE", "32k"}});
  tell("ticks 10");
  Child first = tail();
  const std::string cursor =
      read_until(first, [](const Json& record) { return record.at("seq") == 6; })
          .back()
          .at("cursor");
  tell("ticks 9990");
  service().kill();
  const Records rest = parse_records(tail({"--from", cursor}).wait().out);
  EXPECT_EQ(Totals(rest).written(), 10'000U - 7);
  EXPECT_EQ(rest.at(0).at("cause"), "overwritten");
  EXPECT_EQ(rest.at(1).at("fields").at("n"), 7 + rest.at(0).at("count").get<int>());
}

TEST_F(Followers, ThatAreLappedAreToldExactlyHowMuchTheyMissed) {
  launch({{"LOOKBACK_SIZE", "32k"}});
  tell("ticks 1");
  Child follower = tail();
  follower.read_line();
  follower.stop();
  tell("ticks 9999");
  service().kill();
  follower.signal(SIGCONT);
  const Records records = parse_records(follower.wait().out);
  EXPECT_TRUE(ticks_are_sound(records));
  EXPECT_EQ(Totals(records).written(), 10'000U);
  EXPECT_GT(Totals(records).lost_to("overwritten"), 9000U);
}

TEST_F(Followers, EndWhenTheirPipeClosesThoughTheProcessIsQuiet) {
  launch();
  tell("ticks 1");
  const Outcome outcome =
      run({"bash", "-c", R"(set -o pipefail; "$0" tail "$1" | head -2)", command_path(), pid()});
  EXPECT_TRUE(is_quiet_success(outcome));
  EXPECT_THAT(outcome.out, HasSubstr("tick"));
}

TEST_F(Followers, RefuseACursorThatIsMalformedOrAnotherProcesses) {
  launch();
  tell("ticks 1");
  service().kill();
  const std::string cursor = parse_records(tail().wait().out).at(0).at("cursor");
  launch();
  EXPECT_TRUE(is_refusal(attempt("tail", {"--from", cursor}), 2, {"not from this process"}));
  EXPECT_TRUE(is_refusal(attempt("tail", {"--from", "yesterday"}), 2, {"yesterday", "now"}));
}

}  // namespace
}  // namespace lookback::testing
