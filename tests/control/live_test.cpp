// list, enable, disable, resize, clear, mark, ps and clean.
#include <csignal>

#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

using Switches = Live;

TEST_F(Switches, ListShowsEverySiteReachedOrNot) {
  launch();
  tell("queries 1");
  const Json query = listed("site", "db.query");
  EXPECT_EQ(query.at("reached"), true);
  EXPECT_EQ(query.at("fields"), Json({"table", "rows"}));
  const Json row = listed("site", "db.row");
  EXPECT_EQ(row.at("reached"), false);
  EXPECT_EQ(row.at("enabled"), false);
  EXPECT_EQ(row.at("level"), "trace");
  EXPECT_THAT(control("list").out, AllOf(HasSubstr("overwrite"), HasSubstr("service.cpp:")));
}

TEST_F(Switches, WorkByGlobLevelAndPlaceAndAreInForceOnReturn) {
  launch();
  control("disable", {"*"});
  EXPECT_THAT(recorded_by("sites"), IsEmpty());
  control("enable", {"db.*"});
  EXPECT_THAT(recorded_by("sites"), ElementsAre("db.query", "db.row"));
  control("enable", {"-*,@warn+,@debug"});
  EXPECT_THAT(recorded_by("sites"), ElementsAre("cache.miss", "log.warn"));
  control("disable", {"service.cpp:" + listed("site", "log.warn").at("line").dump()});
  EXPECT_THAT(recorded_by("sites"), ElementsAre("cache.miss"));
}

TEST_F(Switches, HoldForSitesThatAreLoadedLater) {
  launch();
  EXPECT_THAT(control("enable", {"plugin.quiet"}).err, HasSubstr("loaded later"));
  control("disable", {"plugin.loud"});
  EXPECT_THAT(recorded_by("load " CONTROL_PLUGIN), ElementsAre("plugin.quiet"));
}

TEST_F(Switches, WorkOnAStoppedProcess) {
  launch();
  service().stop();
  control("enable", {"-*,db.row"});
  control("resize", {"1M"});
  control("mark", {"while stopped"});
  service().signal(SIGCONT);
  tell("sites");
  EXPECT_THAT(names_of(print(pid())), ElementsAre("lookback.mark", "db.row"));
}

TEST_F(Switches, AddAndRemoveContexts) {
  launch();
  control("enable", {"audit.*", "--context", "cpu,thread"});
  tell("sites");
  EXPECT_EQ(only(print(pid()), "audit.login").at("context").at("thread"), "control_service");
  EXPECT_FALSE(only(print(pid()), "log.warn").contains("context"));
  control("disable", {"audit.*", "--context", "cpu,thread"});
  control("clear");
  tell("sites");
  EXPECT_FALSE(only(print(pid()), "audit.login").contains("context"));
}

using SiteFilters = Live;

TEST_F(SiteFilters, RecordWhatTheSameFilterSelectsWhenReading) {
  launch();
  const std::string filter = R"(rows > 5 && table == "user*" && tenant == "acme" && level >= info)";
  tell("queries 10");
  EXPECT_EQ(fields(print(pid(), {"--filter", filter}), "rows"), Json({6, 8}));
  control("enable", {"db.query", "--filter", filter});
  control("clear");
  tell("queries 10");
  const Records records = print(pid());
  EXPECT_EQ(fields(named(records, "db.query"), "rows"), Json({6, 8}));
  EXPECT_EQ(Totals(records).written(), 12U) << "a rejected event is no loss";

  control("enable", {"db.query"});
  EXPECT_THAT(recorded_by("queries 10"), SizeIs(10));
}

TEST_F(SiteFilters, MistakesArePointedAtAndChangeNothing) {
  launch();
  const Outcome malformed = attempt("enable", {"db.*", "--filter", "rows > > 1"});
  EXPECT_EQ(malformed.status, 2);
  EXPECT_THAT(malformed.err, HasSubstr("  rows > > 1\n         ^"));
  const Outcome misspelt = attempt("enable", {"db.*", "--filter", "rwos > 1"});
  EXPECT_EQ(misspelt.status, 2);
  EXPECT_THAT(misspelt.err, HasSubstr("'rows'"));
  EXPECT_TRUE(is_refusal(attempt("enable", {"db.*", "--filter", "duration > 1ms"}), 2, {"watch"}));
  EXPECT_EQ(listed("site", "db.row").at("enabled"), false);
}

using Resizes = Live;

TEST_F(Resizes, GrowingKeepsEverythingAndHoldsMore) {
  launch({{"LOOKBACK_SIZE", "64k"}});
  tell("ticks 500");
  control("resize", {"1", "MiB"});
  tell("ticks 9500");
  const Records records = print(pid());
  EXPECT_TRUE(ticks_are_sound(records));
  EXPECT_EQ(Totals(records).read, 10'000U);
  EXPECT_EQ(listed("channel", "default").at("size"), 1 << 20);
}

TEST_F(Resizes, ShrinkingKeepsTheNewestThatFitAndFreesTheMemory) {
  launch({{"LOOKBACK_SIZE", "1M"}});
  tell("ticks 20000");
  const std::uint64_t before = bytes_held(buffer_files().at(0));
  control("resize", {"64k"});
  EXPECT_LT(bytes_held(buffer_files().at(0)), before - 600'000);
  const Records records = print(pid());
  const Totals accounts(records);
  EXPECT_EQ(accounts.written(), 20'000U);
  EXPECT_THAT(accounts.read, AllOf(::testing::Gt(1400U), ::testing::Lt(2000U)));
  const Records ticks = named(records, "tick");
  EXPECT_EQ(ticks.front().at("fields").at("n"), accounts.lost);
  EXPECT_EQ(ticks.back().at("fields").at("n"), 19'999);
}

TEST_F(Resizes, SizeZeroStopsRecordingAndALaterSizeStartsIt) {
  launch();
  tell("ticks 10");
  control("resize", {"0"});
  EXPECT_EQ(tell("ticks 10"), 10U) << "its arguments are not evaluated";
  EXPECT_TRUE(is_refusal(attempt("mark", {"unheard"}), 1, {"size 0"}));
  control("resize", {"1M"});
  EXPECT_EQ(tell("ticks 10"), 20U);
  EXPECT_EQ(Totals(print(pid())).written(), 20U);
  EXPECT_EQ(print(pid()).back().at("fields").at("n"), 19);
}

TEST_F(Resizes, MaxFieldChangesTheCut) {
  launch();
  control("resize", {"8M", "--max-field", "16"});
  tell("text 100");
  control("resize", {"--max-field", "1k"});
  tell("text 100");
  const Records records = print(pid());
  EXPECT_EQ(fields(records, "text"), Json({std::string(16, 'x'), std::string(100, 'x')}));
  EXPECT_EQ(column(records, "/truncated"), Json({true, nullptr}));
  EXPECT_TRUE(is_refusal(attempt("resize", {"--max-field", "1M"}), 1, {"LOOKBACK_CHANNELS"}));
}

TEST_F(Resizes, BeyondTheMachinesMemoryAreRefusedWithBothFigures) {
  launch();
  const Outcome outcome = attempt("resize", {"1000G"});
  EXPECT_TRUE(is_refusal(outcome, 1, {"1000"}));
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("[0-9] [KMGT]iB.*[0-9] [KMGT]iB"));
  EXPECT_EQ(listed("channel", "default").at("size"), 8 << 20);
}

TEST_F(Resizes, TouchOnlyTheChannelThatIsNamed) {
  launch({{"LOOKBACK_CHANNELS", "audit: events=audit.* size=64k"}});
  control("resize", {"128k", "--channel", "audit"});
  EXPECT_EQ(listed("channel", "audit").at("size"), 128 << 10);
  EXPECT_EQ(listed("channel", "default").at("size"), 8 << 20);
  EXPECT_TRUE(is_refusal(attempt("resize", {"1M", "--channel", "audti"}), 2, {"default, audit"}));
}

using Clears = Live;

TEST_F(Clears, ForgetTheHistoryAndSayHowMuch) {
  launch();
  tell("ticks 100");
  control("clear");
  tell("ticks 5");
  const Totals accounts(print(pid()));
  EXPECT_EQ(accounts.read, 5U);
  EXPECT_EQ(accounts.lost_to("cleared"), 100U);
  EXPECT_EQ(listed("channel", "default").at("lost"), Json({{"cleared", 100}}));
}

TEST_F(Clears, MakeRoomInAChannelThatDiscards) {
  launch({{"LOOKBACK_CHANNELS", "default: size=64k mode=discard"}});
  tell("ticks 5000");
  EXPECT_THAT(recorded_by("ticks 1000"), SizeIs(1000));
}

TEST_F(Clears, AfterSnapshotsLeaveEachRecordInExactlyOneOfThem) {
  launch({{"LOOKBACK_CHANNELS", "default: size=32k mode=discard"}});
  tell("flood 2");
  Records saved;
  const auto save = [&](const std::string& folder) {
    control("snapshot", {"-o", folder, "--clear"});
    std::ranges::move(print(folder), std::back_inserter(saved));
  };
  for (int round = 0; round < 8; ++round) save("part" + std::to_string(round));
  const std::uint64_t written = tell("calm");
  save("last");
  std::ranges::stable_sort(saved, {}, [](const Json& record) { return record.at("time_ns"); });
  EXPECT_TRUE(ticks_are_sound(saved));
  const Totals accounts(saved);
  EXPECT_EQ(accounts.read + accounts.lost_to("full"), written);
  EXPECT_TRUE(
      is_refusal(attempt("snapshot", {"-o", "some", "--clear", "--last", "1"}), 2, {"--clear"}));
}

using Marks = Live;

TEST_F(Marks, StandInTimeOrderAndStayText) {
  launch();
  tell("ticks 1");
  control("mark", {"deploy", "\x1b[2J $(id)"});
  tell("ticks 1");
  const Records records = print(pid());
  EXPECT_EQ(column(records, "/kind"), Json({"event", "mark", "event"}));
  EXPECT_EQ(records.at(1).at("fields").at("text"), "deploy \x1b[2J $(id)");
  EXPECT_THAT(control("print").out, Not(HasSubstr("\x1b")));
}

using Processes = Live;

TEST_F(Processes, PsTellsTheRunningFromTheDeadAndCleanRemovesOnlyThose) {
  launch();
  const int dead = service().pid();
  service().kill();
  launch();
  const Records rows = parse_records(lookback({"ps", "--json"}).out);
  EXPECT_EQ(column(rows, "/pid"), Json({service().pid(), dead}));
  EXPECT_EQ(column(rows, "/state"), Json({"running", "dead"}));
  EXPECT_TRUE(is_refusal(lookback({"enable", std::to_string(dead), "*"}), 1, {"lookback print"}));
  EXPECT_TRUE(is_refusal(attempt("clean"), 1, {"still running"}));
  EXPECT_THAT(lookback({"clean"}).err, HasSubstr("removed 1 buffer"));
  EXPECT_EQ(column(parse_records(lookback({"ps", "--json"}).out), "/pid"),
            Json::array({service().pid()}));
}

TEST_F(Processes, RunningOneIsFoundWhateverItsFolder) {
  const TemporaryFolder elsewhere("/dev/shm");
  launch({{"LOOKBACK_DIR", elsewhere.path()}});
  EXPECT_THAT(recorded_by("ticks 2"), SizeIs(2));
}

TEST_F(Processes, NumberThatIsAlsoAPathIsRefusedWithBothSpellings) {
  launch();
  tell("ticks 1");
  control("snapshot", {"-o", pid()});
  tell("ticks 1");
  EXPECT_TRUE(is_refusal(attempt("print"), 2, {"pid:" + pid(), "./" + pid()}));
  EXPECT_THAT(print("./" + pid()), SizeIs(1));
  EXPECT_THAT(print("pid:" + pid()), SizeIs(2));
}

}  // namespace
}  // namespace lookback::testing
