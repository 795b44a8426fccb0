// Option values as people type them.
#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

using Spellings = Live;

TEST_F(Spellings, OfSizes) {
  launch();
  const std::vector<std::pair<Arguments, int>> sizes{
      {{"1m"}, 1 << 20},       {{"2 MiB"}, 2 << 20}, {{"3", "mb"}, 3 << 20},
      {{" 512K "}, 512 << 10}, {{"1.5M"}, 3 << 19},  {{"262144"}, 256 << 10}};
  for (const auto& [words, size] : sizes) {
    control("resize", words);
    EXPECT_EQ(listed("channel", "default").at("size"), size) << words[0];
  }
  for (const std::string size : {"lots", "-1M", "8Q", "1,5M", ""})
    EXPECT_TRUE(is_refusal(attempt("resize", {size}), 2, {"'" + size + "'", "8M"}));
  EXPECT_TRUE(is_refusal(attempt("resize", {"64"}), 2, {"unit"}));
}

TEST_F(Spellings, OfDurationsModesAndCounts) {
  launch();
  const auto record = [&](const Arguments& options) {
    return lookback(join({"record", "-o", "trace", "--force", "--pid", " " + pid()}, options));
  };
  for (const std::string duration : {"1MS", "250 us", "0.001s", "500µs"})
    EXPECT_EQ(record({"--duration", duration, "--mode", " Block"}).status, 0) << duration;
  EXPECT_EQ(record({"--duration=1ms", "--rotate=10 MIN", "--keep= 3"}).status, 0);
  EXPECT_TRUE(is_refusal(record({"--duration", "5"}), 2, {"--duration", "unit"}));
  EXPECT_TRUE(is_refusal(record({"--mode", "drop"}), 2, {"drop", "discard"}));
  EXPECT_TRUE(is_refusal(record({"--rotate", "often"}), 2, {"often"}));
  EXPECT_TRUE(is_refusal(record({"--keep", "2"}), 2, {"--rotate"}));
  EXPECT_TRUE(is_refusal(record({"--context", "cpus"}), 2, {"cpus", "cpu_time"}));
  EXPECT_TRUE(is_refusal(attempt("print", {"--last", "ten"}), 2, {"--last", "ten"}));
  EXPECT_TRUE(is_refusal(attempt("print", {"--filter", ""}), 2, {"--filter"}));
  EXPECT_TRUE(is_refusal(attempt("print", {"--jsno"}), 2, {"--jsno", "--help"}));
}

TEST_F(Spellings, OfTimes) {
  launch();
  for (int code = 1; code <= 3; ++code) tell("alarm " + std::to_string(code));
  const Records all = print(pid());
  const std::int64_t second = all.at(1).at("time_ns");
  const Environment zone{{"TZ", "<+0530>-5:30"}};
  const auto date = [&](const std::string& format) {
    const std::string nanoseconds = std::to_string(second);
    const std::string seconds = "@" + nanoseconds.substr(0, 10) + "." + nanoseconds.substr(10);
    return lines_of(run({"date", "-d", seconds, format}, zone).out).at(0);
  };
  const auto from_first = second - all.at(0).at("time_ns").get<std::int64_t>();
  const auto to_last = all.at(2).at("time_ns").get<std::int64_t>() - second;
  for (const std::string& time :
       {all.at(1).at("time").get<std::string>(), date("+%F %T.%N"), date("+%FT%T.%N%:z"),
        date("+%Ft%T,%N%z"), date("+%T.%N"), std::to_string(from_first) + " NS",
        "-" + std::to_string(to_last) + "ns"}) {
    const Outcome since = lookback({"print", pid(), "--json", "--since", time}, zone);
    EXPECT_EQ(fields(parse_records(since.out), "code"), Json({2, 3})) << time << since;
    const Outcome until = lookback({"print", pid(), "--json", "--until=" + time}, zone);
    EXPECT_EQ(fields(parse_records(until.out), "code"), Json({1, 2})) << time << until;
  }
  for (const std::string time : {"01/02/2026", "2026-02-30", "noonish", "25:00"})
    EXPECT_TRUE(is_refusal(attempt("print", {"--since", time}), 2, {time}));
}

TEST_F(Spellings, OfGlobsThatBeginWithAMinus) {
  launch();
  control("enable", {"-db.*, -audit.* "});
  EXPECT_THAT(recorded_by("sites"), ElementsAre("cache.miss", "log.warn"));
  EXPECT_THAT(names_of(print(pid(), {"--events", "-cache.*,-lookback.*"})),
              ElementsAre("log.warn"));
}

TEST_F(Spellings, EveryCommandHasHelpWithAnExample) {
  int commands = 0;
  for (const std::string& line : lines_of(lookback({"--help"}).out)) {
    if (!line.starts_with("  ")) continue;
    const std::string verb = line.substr(2, line.find(' ', 2) - 2);
    EXPECT_THAT(lookback({verb, "--help"}).out, HasSubstr("Example:\n  lookback " + verb));
    ++commands;
  }
  EXPECT_GE(commands, 13);
  EXPECT_TRUE(is_refusal(lookback({"pirnt"}), 2, {"pirnt", "--help"}));
}

}  // namespace
}  // namespace lookback::testing
