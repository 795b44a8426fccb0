// `stats --diff`, `--fail-if` and `--every`.
#include <random>

#include "answers/script.hpp"

namespace lookback::testing {
namespace {

struct Service {
  unsigned seed = 1;
  int requests = 1000;
  Duration parse = 100us;
  int stall_every = 0;  // so many requests have one that waits 5ms for a lock in db.commit
  double pace = 1;
};

Script run_of(const Service& service) {
  std::mt19937 random(service.seed);
  const auto about = [&](Duration time) {
    return Duration(std::llround(static_cast<double>(time.count()) * service.pace *
                                 (0.8 + 0.4 * static_cast<double>(random() % 1000) / 1000)));
  };
  Script script;
  for (int n = 0; n < service.requests; ++n) {
    const Duration start = n * 10ms;
    const Duration parsed = start + 1us + about(service.parse);
    const bool stalls = service.stall_every != 0 && n % service.stall_every == 7;
    const Duration committed = parsed + about(200us) + (stalls ? 5ms : 0ms);
    script.span(start, committed + 10us, "request").span(start + 1us, parsed, "parse");
    script.span(parsed + 1us, committed + 2us, "db").span(parsed + 2us, committed, "db.commit");
    if (stalls) script.lock_wait(parsed + 3us, parsed + 3us + 5ms, "wal_mutex", 44, "flush");
  }
  return script.lock_wait(-2ms, -1ms, "start_up", 44, "main").counter(0ms, "depth", 12);
}

class Gate : public Answers {
 protected:
  void SetUp() override { save(run_of({}), "earlier"); }

  [[nodiscard]] Json request_in_difference() const {
    return only(json_of({"stats", "trace", "--diff", "earlier"}).at("diff").at("spans"), "request");
  }
  [[nodiscard]] Outcome gate(const std::string& condition) const {
    return lookback({"stats", "trace", "--diff", "earlier", "--fail-if", condition});
  }
};

TEST_F(Gate, AnotherRunOfTheSameProgramIsNoise) {
  for (unsigned seed = 2; seed < 8; ++seed) {
    std::filesystem::remove_all(work_folder() / "trace");
    save(run_of({.seed = seed}));
    const Outcome outcome = gate("*.p50 > +0% || *.p99 > +0% || *.mean < -0%");
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_THAT(outcome.out, HasSubstr("No span has changed by more than its noise."));
    EXPECT_THAT(outcome.err, HasSubstr("which is within the noise"));
  }
}

TEST_F(Gate, NamesTheChildThatGrew) {
  save(run_of({.seed = 2, .parse = 160us}));
  const Json median = request_in_difference().at("p50");
  EXPECT_EQ(median.at("verdict"), "slower");
  ASSERT_EQ(median.at("causes").size(), 1);
  const Json& cause = median.at("causes").at(0);
  EXPECT_EQ(cause.at("child"), "parse");
  EXPECT_NEAR(cause.at("later_ns").get<double>() - cause.at("earlier_ns").get<double>(), 60e3, 3e3);
  EXPECT_EQ(gate("request.p50 > +10%").status, 4);
  EXPECT_EQ(gate("request.p50 > +25%").status, 0);
  EXPECT_EQ(gate("request.p50 > +50us").status, 4);
  EXPECT_EQ(gate("db.commit.p50 > +1%").status, 0);
  EXPECT_THAT(text_of({"stats", "earlier", "--diff", "trace"}),
              ::testing::ContainsRegex("request is faster: its p50 .* less in parse\\."));
}

TEST_F(Gate, NamesTheWaitBehindARiseOfTheTailAlone) {
  save(run_of({.seed = 2, .stall_every = 40}));
  const Json request = request_in_difference();
  EXPECT_EQ(request.at("p50").at("verdict"), "noise");
  EXPECT_EQ(request.at("p99").at("verdict"), "slower");
  expect_members(request.at("p99").at("causes").at(0), R"({"child":"db", "innermost":"db.commit",
    "wait":"mutex wal_mutex", "earlier_ns":0, "later_ns":5000000})");
  const Outcome outcome = gate("request.p99 > +10%");
  EXPECT_EQ(outcome.status, 4);
  EXPECT_THAT(outcome.out,
              HasSubstr("5.00ms more waiting for mutex wal_mutex in db.commit inside db"));
  EXPECT_THAT(outcome.err, HasSubstr("failed on 'request.p99 > +10%': request.p99 is 5."));
}

TEST_F(Gate, TimeBetweenResumesIsQueued) {
  for (const auto& [name, queued] : {std::pair{"before", 100us}, {"after", 900us}}) {
    Script script;
    for (std::uint64_t id = 1; id <= 50; ++id) {
      const Duration start = 10ms * id;
      script.on(43, "front").by_id(start, Kind::begin, "request", id).on(44, "worker");
      script.span(start + queued, start + queued + 60us, "request.resume",
                  Payload().number("resumed_id", id));
      script.span(start + queued + 1us, start + queued + 41us, "work");
      script.by_id(start + queued + 50us, Kind::end, "request", id);
    }
    save(script, name);
  }
  EXPECT_THAT(
      text_of({"stats", "after", "--diff", "before"}),
      HasSubstr("request is slower: its p50 went from 150us to 950us, with 800us more queued."));
}

TEST_F(Gate, AMachineThatWandersWidensTheNoise) {
  for (const auto& [name, scale] : {std::pair{"before", 100}, {"after", 110}}) {
    Script script;
    for (int n = 0; n < 8192; ++n)
      script.span(n * 1ms, n * 1ms + 10ns * scale * (80 + n / 512 % 5 * 10), "job");
    save(script, name);
  }
  const Json median =
      json_of({"stats", "after", "--diff", "before"}).at("diff").at("spans").at(0).at("p50");
  EXPECT_EQ(median.at("verdict"), "noise");
  save(run_of({.seed = 2, .pace = 1.1}));
  EXPECT_EQ(request_in_difference().at("p50").at("verdict"), "slower");
}

TEST_F(Gate, TooFewSpansAreJudgedByTheirFiguresAndSaidToBeFew) {
  save(run_of({.requests = 2, .parse = 900us}));
  const Outcome outcome = gate("request.p50 > +10%");
  EXPECT_EQ(outcome.status, 4);
  EXPECT_THAT(outcome.err, HasSubstr("too few spans to tell"));
  EXPECT_THAT(outcome.out, HasSubstr("too few to tell noise from change"));
}

TEST_F(Gate, ConditionsAreTakenAsPeopleWriteThem) {
  save(rising_jobs(1000)
           .counter(0ms, "depth", 12)
           .loss(0ms, 0ms, 3)
           .span(0ms, 5us, "load and save<int>"));
  for (const auto& [condition, holds] :
       std::vector<std::pair<std::string, bool>>{{"job.max > 999us", true},
                                                 {"job.max > 1ms", false},
                                                 {"job.max>=1ms", true},
                                                 {" job.P99 >= 990 µs ", true},
                                                 {"job.p99.9 < 999us", false},
                                                 {"job.p999 <= 999us", true},
                                                 {"job.median > 0.5ms", false},
                                                 {"job.p95_ns > 949us", true},
                                                 {"job.count < 1000", false},
                                                 {"job.total > 500ms", true},
                                                 {"depth.max > 11.5", true},
                                                 {"lost > 2", true},
                                                 {"log.error.count > 0", false},
                                                 {"j*.min < 2us", true},
                                                 {"'job'.mean > 500us", true},
                                                 {"load and save<int>.max > 4us", true},
                                                 {"job.max > 1s, lost > 0", true},
                                                 {"job.max > 1s or lost > 3", false},
                                                 {"job.max > 1us && lost > 3", false},
                                                 {"job.max > 1us AND lost > 0", true}}) {
    const Outcome outcome = lookback({"stats", "trace", "--fail-if", condition});
    EXPECT_EQ(outcome.status, holds ? 4 : 0) << condition << outcome;
  }
}

TEST_F(Gate, NeverPassesOnAFigureThatDoesNotExist) {
  save(rising_jobs(10).begin(20ms, "hung"));
  const auto refused = [&](const std::string& condition, int status, const std::string& cause) {
    expect_refusal({"stats", "trace", "--fail-if", condition}, status, cause);
  };
  refused("jop.p99 > 1ms", 1, "The nearest name is 'job'");
  refused("hung.max > 1ms", 1, "Only spans that have ended have durations");
  refused("job.p99 > 5", 2, "needs a unit");
  refused("job.p99 > +10%", 2, "needs --diff");
  refused("job.p99", 2, "put quotes around it");
  refused("job.p101 > 1ms", 2, "a percentile from");
  refused("job.count > 1ms", 2, "a count is not a duration");
  refused("", 2, "empty");
  expect_refusal({"stats", "trace", "--diff", "earlier", "--fail-if", "request.p99 > +10%"}, 1,
                 "has no p99 in the source");
  EXPECT_EQ(
      run({"bash", "-o", "pipefail", "-c",
           "exec 3> >(:); wait $!; $0 stats trace --fail-if 'job.max > 1us' >&3", command_path()})
          .status,
      4);
}

using Series = Answers;

TEST_F(Series, ShowsWhenThePercentileRoseAndWhenNothingEnded) {
  Script script;
  for (int n = 0; n < 500; ++n) {
    if (n / 100 != 3)
      script.span(n * 10ms, n * 10ms + (n / 100 == 2 && n % 10 == 0 ? 8ms : 1ms), "job");
  }
  save(script.on(44, "other").loss(4100ms, 4200ms, 7));
  const Records steps = json_of({"stats", "trace", "--every", "1s"}).at("intervals");
  EXPECT_EQ(column(steps, "/spans/0/p99_ns"),
            parse_json("[1000000, 1000000, 8000000, null, 1000000]"));
  EXPECT_EQ(column(steps, "/has_loss"), parse_json("[false, false, false, false, true]"));
  EXPECT_EQ(steps[2].at("from_ns"), samples::kMorning + 2'000'000'000);
  EXPECT_EQ(steps[2].at("spans").at(0).at("per_second"), 100);
  const std::vector<std::string> lines =
      lines_of(lookback({"stats", "trace", "--every", "1s"}, {{"TZ", "UTC"}}).out);
  ASSERT_EQ(lines.size(), 6);
  EXPECT_THAT(lines[3], ::testing::ContainsRegex("^job +09:30:02 +100 +100 +1.00ms +8.00ms"));
  EXPECT_THAT(lines[4], ::testing::ContainsRegex("^job +09:30:03 +0 +0$"));
  EXPECT_THAT(lines[5], HasSubstr("(records were lost)"));
}

TEST_F(Series, StepsFollowTheLocalClockAndAreLimited) {
  save(rising_jobs(8).span(30h, 30h + 1ms, "job"));
  EXPECT_THAT(
      lookback({"stats", "trace", "--every", "1d", "--by", "customer"}, {{"TZ", "IST-5:30"}}).out,
      ::testing::ContainsRegex("job customer=birch +2026-12-25 00:00:00 +2 "));
  expect_refusal({"stats", "trace", "--every", "1ms"}, 2, "the most is 100,000");
  expect_refusal({"stats", "trace", "--every", "0"}, 2, "above 0");
}

}  // namespace
}  // namespace lookback::testing
