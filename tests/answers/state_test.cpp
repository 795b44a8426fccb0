// What every command must agree on, since it comes from the one state tracker.
#include <thread>

#include "answers/readers.hpp"
#include "reader/trace.hpp"

namespace lookback::testing {
namespace {

using ::testing::ContainsRegex;

class OneAccount : public Exports {
 protected:
  [[nodiscard]] Json span_stats(const Arguments& arguments, const std::string& name) const {
    return those_with(json_of(join({"stats"}, arguments)).at("spans"), "name", name).at(0);
  }

  // Job 60 is the only one that is sampled in `slow`, and every fourth is for "birch".
  static Script sampled_jobs() {
    Script script;
    for (int id = 50; id < 70; ++id) {
      const Duration from = id * 100ms;
      script.span(from, from + (id < 54 ? 1ms : 20ms), "job",
                  Payload().number("id", id).text("customer", id % 4 == 0 ? "birch" : "alder"));
      script.sample(from + 500us, {id == 60 ? "slow" : "usual", "main"});
    }
    return script;
  }
};

TEST_F(OneAccount, AWaitIsSplitAmongTheLocksHolders) {
  Script script;
  script.span(0ms, 532ms, "job").lock_wait(1ms, 532ms, "ledger", 44, "append");
  script.on(44, "clerk").unlock(31ms, "ledger", {"append"});
  save(script.on(45, "keeper").unlock(531ms, "ledger", {"compact"}));

  EXPECT_THAT(text_of({"profile", "trace", "--view", "blocked"}),
              AllOf(HasSubstr("1 wait: 531ms"),
                    ContainsRegex(" 500ms +500ms +1 +mutex ledger +compact on thread 45"),
                    ContainsRegex("30.0ms +30.0ms +1 +mutex ledger +append on thread 44"),
                    ContainsRegex("1.00ms +1.00ms +1 +mutex ledger +.waking up, or unknown")));
  const Json holders =
      json_of({"explain", "trace", "job"}).at("span").at("waits").at(0).at("holders");
  EXPECT_EQ(column(holders, "/duration_ns"), parse_json("[500000000, 30000000]"));
}

// A server waits in one function for everything, so only the callers tell its waits apart.
TEST_F(OneAccount, WaitsOfOneFunctionHaveTheStackOfTheLongest) {
  save(Script()
           .span(0ms, 600ms, "job")
           .poll_wait(1ms, 3ms, {"poll", "wait_latch", "read_page"})
           .poll_wait(10ms, 510ms, {"poll", "wait_latch", "lock_row"})
           .poll_wait(520ms, 590ms, {"poll", "wait_latch", "flush"}));
  const Json wait = json_of({"explain", "trace", "job"}).at("span").at("waits").at(0);
  EXPECT_EQ(wait.at("count"), 3);
  EXPECT_EQ(wait.at("stack"), parse_json(R"(["poll", "wait_latch", "lock_row"])"));
}

TEST_F(OneAccount, OneSourcesEndOrLossNeverTouchesAnother) {
  save(Script().state(0ms, "blocked").event(200ms, "last"), "first");
  save(Script().state(9500ms, "blocked").state(9700ms, "running"), "later");
  save(Script().loss(50ms, 60ms, 3, /*of_kernel=*/true).loss(9600ms, 9601ms, 1), "lossy");
  EXPECT_EQ(text_of({"profile", "first", "later", "lossy", "--view", "blocked", "--folded"}),
            "[blocked] 400000000\n");
  export_as("chrome", {"first", "later", "lossy"});
  EXPECT_EQ(column(those_with(read_chrome(), "name", "blocked"), "/dur"),
            parse_json("[200000.0, 200000.0]"));
}

TEST_F(OneAccount, AStateIsCutToTheSelectedTimeAndSurvivesAFilter) {
  save(Script()
           .state(0ms, "blocked")
           .state(100ms, "running")
           .state(150ms, "blocked")
           .exit(160ms)
           .on(44, "other")
           .event(1s, "last"));
  const auto blocked = [this](const Arguments& selection) {
    return text_of(join({"profile", "trace", "--view", "blocked", "--folded"}, selection));
  };
  EXPECT_EQ(blocked({"--since", "20ms", "--until", "50ms"}), "[blocked] 30000000\n");
  EXPECT_EQ(blocked({"--filter", "state == \"blocked\""}), "[blocked] 110000000\n");
  EXPECT_EQ(blocked({"--filter", "duration < 50ms"}), "[blocked] 10000000\n");
}

TEST_F(OneAccount, AFilterOnDurationJudgesTheWholeSpanInEveryCommand) {
  save(sampled_jobs());
  const Arguments filter{"--filter", "customer == \"birch\" && duration > 10ms"};
  EXPECT_EQ(span_stats(join({"trace"}, filter), "job").at("count"), 4);
  EXPECT_EQ(column(print("trace", filter), "/kind"), parse_json(R"(["end", "end", "end", "end"])"));
  EXPECT_EQ(print("trace", join(filter, {"--since", "1010ms"})).size(), 3U);
  EXPECT_EQ(text_of(join({"snapshot", "trace", "-o", "slow"}, filter)), "");
  expect_members(span_stats({"slow"}, "job"), R"({"count":4, "total_ns":80000000})");
  // No begin is shown for a span that the filter then leaves out.
  EXPECT_EQ(print("trace", {"--events", "job", "--filter", "!(duration > 10ms)"}).size(), 4U);
}

TEST_F(OneAccount, AFilterPicksTheSpansThatAreProfiled) {
  save(sampled_jobs());
  const auto folded = [this](const std::string& filter) {
    return text_of({"profile", "trace", "--span", "job", "--folded", "--filter", filter});
  };
  EXPECT_EQ(folded("id == 60"), "main;slow 1\n");
  EXPECT_EQ(folded("duration < 10ms"), "main;usual 4\n");
  expect_refusal({"profile", "trace", "--span", "job", "--filter", "id == 7"}, 0,
                 "picks none of the spans");
  expect_refusal({"profile", "trace", "--filter", "id == 60"}, 0, "add --span NAME");
}

TEST_F(OneAccount, AnOpenSpanLastsUntilItsThreadOrItsSourceEnds) {
  save(Script()
           .begin(0ms, "job")
           .on(44, "short")
           .begin(0ms, "task")
           .exit(300ms)
           .on(45, "other")
           .event(2s, "tick"));
  save(Script().event(9s, "tick"), "longer");
  const auto open_for = [this](const std::string& name, const Arguments& more = {}) {
    return json_of(join({"explain", "trace", "longer", name, "--open"}, more))
        .at("span")
        .at("duration_ns");
  };
  EXPECT_EQ(open_for("job"), 2'000'000'000);
  EXPECT_EQ(open_for("task"), 300'000'000);
  EXPECT_EQ(open_for("job", {"--until", "1s"}), 1'000'000'000);
  EXPECT_EQ(open_for("job", {"--until", "5s"}), 2'000'000'000);
}

TEST_F(OneAccount, SpansAreExactAmongManyOpenOnesAndInDeepRecursion) {
  std::filesystem::create_directory(work_folder() / "trace");
  ctf::TraceWriter writer(work_folder() / "trace");
  std::uint64_t seq = 0;
  const auto write = [&](const samples::Sample& edge, std::uint64_t number, Duration at) {
    Record record = edge.record();
    record.span = number;
    record.time = Time(at);
    record.seq = seq++;
    writer.write(record);
  };
  write(samples::span_edge(Kind::begin, Pairing::id, "slow", 0), 1, 0ms);
  const samples::Sample session = samples::span_edge(Kind::begin, Pairing::id, "session", 0);
  for (unsigned id = 0; id < 140'000; ++id) write(session, id, 1ms);
  const samples::Sample enter = samples::span_edge(Kind::begin, Pairing::thread, "walk", 0);
  const samples::Sample leave = samples::span_edge(Kind::end, Pairing::thread, "walk", 0);
  for (unsigned depth = 0; depth < 5000; ++depth) write(enter, depth, 2ms);
  for (unsigned depth = 5000; depth-- > 0;) write(leave, depth, 3ms);
  write(samples::span_edge(Kind::end, Pairing::id, "slow", 0), 1, 300ms);
  writer.finish();

  const Records spans = json_of({"stats", "trace"}).at("spans");
  expect_members(spans.at(0), R"({"name":"session", "count":0, "without_end":140000})");
  expect_members(spans.at(1), R"({"name":"slow", "count":1, "max_ns":300000000})");
  expect_members(spans.at(2), R"({"count":5000, "total_ns":5000000000, "without_begin":0})");
}

TEST_F(OneAccount, ACulpritThatEndsJustAfterItsVictimIsListed) {
  Script script;
  script.span(10ms, 50ms, "job")
      .on(44, "keeper")
      .span(0ms, 900ms, "life")
      .span(9ms, 50100us, "compact");
  save(script);
  EXPECT_EQ(column(json_of({"explain", "trace", "job"}).at("span").at("meanwhile"), "/name"),
            parse_json(R"(["compact"])"));
  EXPECT_THAT(text_of({"explain", "trace", "job"}), HasSubstr("100us later"));
}

TEST_F(OneAccount, RatesCountOnlyTheTimeThatTheirSourcesCover) {
  for (const auto& [name, start] : {std::pair{"first", 0s}, {"later", 7s}, {"beside", 0s}}) {
    Script script;
    for (int job = 0; job < 250; ++job)
      script.span(start + job * 4ms, start + (job + 1) * 4ms, "job");
    save(script, name);
  }
  const Json apart = span_stats({"first", "later", "--by", "source"}, "job");
  EXPECT_EQ(apart.at("per_second"), 250);
  EXPECT_EQ(column(apart.at("groups"), "/per_second"), parse_json("[250, 250]"));
  EXPECT_EQ(span_stats({"first", "beside"}, "job").at("per_second"), 500);
}

TEST_F(OneAccount, AWindowThatHoldsNothingSaysWhatTheSourceCovers) {
  save(sampled_jobs());
  for (const Arguments& window : {Arguments{"--until", "2001-01-01"},
                                  {"--since", "1h"},
                                  {"--since", "30ms", "--until", "40ms"}}) {
    expect_refusal(join({"explain", "trace", "job"}, window), 1,
                   "The source covers 1.92s, from 20");
  }
}

TEST_F(OneAccount, AMissingFieldIsNeverReadAsZero) {
  save(Script()
           .add(0ms, samples::sample_of({.name = "lookback.sched", .kind = Kind::sched},
                                        Payload().number("cpu", 1)))
           .event(1s, "last"));
  expect_refusal({"profile", "trace", "--view", "blocked"}, 0, "has nothing for the view");
  EXPECT_FALSE(print("trace").at(0).contains("state"));
}

TEST_F(OneAccount, SamplesOnDifferentEventsAreNotAddedUp) {
  save(Script().sample(0ms, {"hot"}).sample(1ms, {"touch"}, "page-faults", 1));
  const Outcome outcome = lookback({"profile", "trace", "--folded"});
  EXPECT_EQ(outcome.out, "hot 1\n");
  EXPECT_THAT(outcome.err, HasSubstr("1 sample on other events than cpu-clock"));
}

TEST_F(OneAccount, PartsOfATraceThatAreReadAtOnceMakeUpTheWhole) {
  save(sampled_jobs(), "a");
  save(sampled_jobs().on(44, "other").sample(6s, {"other"}), "b");
  const reader::OpenedTrace trace({work_folder() / "a", work_folder() / "b"});
  using Seen = std::vector<std::tuple<Time, const SourceLabel*, const Stack*>>;
  const auto read = [&trace](const stream::Part& part, Seen& seen) {
    const auto records = trace.read(part);
    while (const Record* record = records->next())
      seen.emplace_back(record->time, record->source, record->stack);
  };
  const Time middle = Time(Duration(samples::kMorning)) + 6s;
  std::array<Seen, 3> parts;
  {
    const std::jthread first([&] { read({.range = {.until = middle}, .source = 0}, parts[0]); });
    const std::jthread second([&] { read({.range = {.until = middle}, .source = 1}, parts[1]); });
    read({.range = {.since = middle + 1ns}}, parts[2]);
  }
  Seen joined;
  for (const Seen& part : parts) joined.insert(joined.end(), part.begin(), part.end());
  Seen whole;
  read({}, whole);
  EXPECT_EQ(whole.size(), 121U);
  std::ranges::sort(joined);
  std::ranges::sort(whole);
  EXPECT_EQ(joined, whole);
}

}  // namespace
}  // namespace lookback::testing
