#include <cmath>
#include <limits>
#include <random>

#include "analysis/histogram.hpp"
#include "answers/script.hpp"

namespace lookback::testing {
namespace {

using Stats = Answers;

TEST(Histogram, PercentilesAreWithinTheStatedErrorAtEveryScale) {
  std::mt19937_64 random(7);
  analysis::Histogram histogram;
  std::vector<Duration> all{0ns, Duration::max()};
  while (all.size() < 20'000) all.emplace_back(random() >> (1 + random() % 63));
  for (const Duration duration : all) histogram.add(duration);
  std::ranges::sort(all);

  for (std::uint32_t thousandths = 1; thousandths <= 1000; thousandths += 9) {
    const auto truth = static_cast<double>(all[thousandths * 20 - 1].count());
    EXPECT_NEAR(static_cast<double>(histogram.per_mille(thousandths).count()), truth,
                truth * 0.004);
  }
  for (const analysis::Histogram::Bin& bin : histogram.bins()) {
    EXPECT_EQ(std::ranges::upper_bound(all, bin.to) - std::ranges::lower_bound(all, bin.from),
              bin.count);
  }
  EXPECT_EQ(histogram.bins().size(), 64);
  EXPECT_EQ(histogram.total(), Duration::max());
}

TEST_F(Stats, GivesExactFiguresAndTheSlowestSpansWithTheirFields) {
  save(rising_jobs(1000).event(0ms, "start").event(2s, "start").loss(1500ms, 1600ms, 12));
  const Json stats = json_of({"stats", "trace"});
  expect_members(stats, R"({"records":2002, "duration_ns":2000000000, "lost":12,
    "lost_by_cause":{"full":12},
    "events":[{"name":"start", "kind":"event", "count":2, "per_second":1}]})");
  const Json& job = stats.at("spans").at(0);
  expect_members(job, R"({"name":"job", "count":1000, "per_second":500, "total_ns":500500000,
    "min_ns":1000, "mean_ns":500500, "p50_ns":500000, "p90_ns":900000, "p99_ns":990000,
    "p999_ns":999000, "max_ns":1000000, "without_begin":0, "without_end":0})");
  EXPECT_EQ(column(job.at("slowest"), "/fields/id"), parse_json("[1000, 999, 998]"));
  expect_members(job.at("slowest").at(0), R"({"duration_ns":1000000, "tid":43,
    "time":"2026-12-25T09:30:01.000000000Z", "fields":{"id":1000, "customer":"birch"}})");

  const std::string text = text_of({"stats", "trace"});
  EXPECT_THAT(text, HasSubstr("2,002 records in 2.00s, 12 lost (12 full)"));
  EXPECT_THAT(text, ::testing::ContainsRegex("job +1,000 +500 +0 +501ms +1.00us +500us +990us"));
  EXPECT_THAT(text, HasSubstr("worker (41/43)  id=1000 customer=\"birch\""));
}

TEST_F(Stats, ASelectionJudgesTheFieldsAndTheDurationOfASpanTogether) {
  save(rising_jobs(100));
  const auto job = [&](const Arguments& selection) {
    return json_of(join({"stats", "trace"}, selection)).at("spans").at(0);
  };
  expect_members(job({"--filter", R"(customer == "birch" && duration > 80us)"}),
                 R"({"count":5, "min_ns":84000, "without_begin":0, "without_end":0})");
  // Both limits fall inside a span.
  expect_members(job({"--since", "49010us", "--until", "59010us"}),
                 R"({"count":10, "min_ns":50000, "without_begin":0, "without_end":1})");
}

TEST_F(Stats, ASpanThatLostAnEdgeIsOpenAndNeverPairedWithAnother) {
  Script script;
  script.end(1ms, "job").begin(2ms, "job").loss(3ms, 4ms, 2).end(5ms, "job").span(6ms, 7ms, "job");
  script.by_id(2ms, Kind::begin, "request", 9).by_id(8ms, Kind::end, "request", 9);
  save(script);
  const Json spans = json_of({"stats", "trace"}).at("spans");
  expect_members(spans.at(0),
                 R"({"count":1, "max_ns":1000000, "without_begin":2, "without_end":1})");
  expect_members(spans.at(1), R"({"count":0, "max_ns":null, "without_begin":1, "without_end":1})");
}

TEST_F(Stats, GroupsByAFieldOfEitherEdgeOrByThread) {
  Script script;
  for (int id = 1; id <= 6; ++id) {
    script.on(43, "front")
        .by_id(0ms, Kind::begin, "request", static_cast<unsigned>(id),
               Payload().structure("to", Payload().number("port", id % 2)));
    script.on(44, "back")
        .by_id(id * 1ms, Kind::end, "request", static_cast<unsigned>(id),
               Payload().number("status", id < 6 ? 200 : 500));
  }
  save(script);
  const auto groups = [&](const std::string& key, const std::string& figure) {
    const Json all = json_of({"stats", "trace", "--by", key}).at("spans").at(0).at("groups");
    return column(all, "/value").dump() + column(all, figure).dump();
  };
  EXPECT_EQ(groups("status", "/count"), R"(["200","500"][5,1])");
  EXPECT_EQ(groups("fields.to.port", "/max_ns"), R"(["0","1"][6000000,5000000])");
  EXPECT_EQ(groups("thread", "/count"), R"(["back"][6])");
  expect_refusal({"stats", "trace", "--by", "context.status"}, 0, "no record has a field");
}

TEST_F(Stats, ValuesBeyondTheLimitShareAGroupAndAreStillCounted) {
  Script script;
  for (int id = 0; id < 4100; ++id) script.event(id * 1us, "hit", Payload().number("id", id));
  save(script);
  const Outcome outcome = lookback({"stats", "trace", "--by", "id", "--json"});
  const Json groups = parse_json(outcome.out).at("events").at(0).at("groups");
  EXPECT_EQ(groups.size(), 4097);
  expect_members(groups.back(), R"({"value":null, "count":4})");
  EXPECT_THAT(outcome.err, HasSubstr("more than 4,096 groups"));
}

TEST_F(Stats, CounterRangesAreExactAndPassOverNan) {
  Script script;
  script.counter(1ms, "big", UINT64_MAX)
      .counter(2ms, "big", -3)
      .counter(3ms, "big", UINT64_MAX - 1);
  script.counter(1ms, "load", 0.5).counter(2ms, "load", 1.5).counter(3ms, "load", std::nan(""));
  save(script);
  const Json counters = json_of({"stats", "trace"}).at("counters");
  expect_members(counters.at(0),
                 R"({"min":-3, "max":18446744073709551615, "last":18446744073709551614})");
  expect_members(counters.at(1), R"({"count":3, "min":0.5, "mean":1, "max":1.5, "last":"nan"})");
}

TEST_F(Stats, RecordedTextStaysText) {
  save(Script().on(43, kHostileText).span(0ms, 1ms, "a\x1b[2J", Payload().text("k", kHostileText)));
  expect_safe_on_a_terminal(text_of({"stats", "trace", "--by", "k"}));
  EXPECT_EQ(json_of({"stats", "trace", "--by", "k"}).at("spans").at(0).at("name"), "a\x1b[2J");
}

TEST_F(Stats, AnEmptyTraceWorksAndADamagedOneGivesWhatIsSound) {
  save(Script(), "empty");
  EXPECT_EQ(text_of({"stats", "empty"}), "0 records, none lost\n");
  expect_members(json_of({"stats", "empty"}), R"({"records":0, "spans":[]})");

  save(rising_jobs(900));
  damage();
  const Outcome outcome = lookback({"stats", "trace", "--json"});
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(parse_json(outcome.out).at("spans").at(0).at("count").get<int>(),
              ::testing::AllOf(::testing::Gt(800), ::testing::Lt(900)));
}

}  // namespace
}  // namespace lookback::testing
