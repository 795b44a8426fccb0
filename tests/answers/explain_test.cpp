#include "answers/script.hpp"

namespace lookback::testing {
namespace {

// Adds up `member` of each, or all the values of an object.
std::int64_t sum_of(const Json& items, const std::string& member = "") {
  std::int64_t sum = 0;
  for (const Json& item : items)
    sum += (member.empty() ? item : item.at(member)).get<std::int64_t>();
  return sum;
}

class Explain : public Answers {
 protected:
  // Three typical jobs of 10us each, in which the worker runs.
  static Script with_typical_jobs() {
    Script script;
    script.state(0ms, "running");
    for (const Duration at : {1ms, 2ms, 3ms}) script.span(at, at + 10us, "job");
    return script;
  }

  // Whatever the trace, the parts add up to the whole.
  [[nodiscard]] Json explained(const Arguments& more = {}) const {
    Json answer = json_of(join({"explain", "trace", "job"}, more));
    Records activities = answer.at("holders");
    activities.push_back(answer.at("span"));
    if (answer.contains("typical")) activities.push_back(answer.at("typical"));
    for (const Json& activity : activities) {
      EXPECT_EQ(sum_of(activity.at("states")), activity.at("duration_ns"));
      EXPECT_EQ(sum_of(activity.at("spans"), "duration_ns"), activity.at("duration_ns"));
    }
    return answer;
  }

  [[nodiscard]] std::string verdict(const Arguments& more = {}) const {
    return explained(more).at("verdict");
  }
};

TEST_F(Explain, FollowsAChainOfLocksToTheCulpritAndListsItsVictims) {
  Script script = with_typical_jobs();
  script.span(10ms, 31ms, "job").span(10ms, 31ms, "save");
  script.lock_wait(11ms, 30ms, "ledger_lock", 44, "append");
  script.on(44, "clerk")
      .lock_wait(9ms, 28ms, "disk_lock", 45, "compact")
      .unlock(29ms, "ledger_lock");
  script.on(46, "bystander").lock_wait(20ms, 40ms, "disk_lock", 45, "compact");
  script.on(45, "keeper").state(5ms, "running").span(6ms, 28ms, "sweep").unlock(27ms, "disk_lock");
  for (const Duration at : {15ms, 16ms, 17ms}) script.sample(at, {"std::sort", "compact", "main"});
  save(script);

  const Json answer = explained();
  EXPECT_EQ(answer.at("verdict"),
            "This job took 21.0ms, against 10.0us for a typical one: it waited 19.0ms inside save "
            "for mutex ledger_lock, which clerk (41/44) held in append while it waited 17.0ms in "
            "waiter for mutex disk_lock, which keeper (41/45) held in compact while it ran for "
            "16.0ms inside sweep, mostly in compact.");
  expect_members(answer, R"({"cause":"lock", "unusual":true, "deadlock":false, "count":4})");
  expect_members(answer.at("span").at("states"), R"({"lock_ns":19000000, "running_ns":2000000})");
  EXPECT_EQ(column(answer.at("holders"), "/cause"), parse_json(R"(["lock", "running"])"));
  EXPECT_EQ(column(answer.at("holders").at(1).at("victims"), "/thread"),
            parse_json(R"(["clerk", "bystander"])"));
  EXPECT_THAT(text_of({"explain", "trace", "job"}), HasSubstr("std::sort < compact < main"));
  EXPECT_THAT(json_of({"explain", "trace", "sweep"}).at("verdict").get<std::string>(),
              HasSubstr("it held mutex disk_lock and so kept 2 other threads waiting"));
}

TEST_F(Explain, AHolderThatLetGoAtOnceIsNotBlamedForASlowWakeUp) {
  Script script = with_typical_jobs();
  script.span(10ms, 30ms, "job").lock_wait(10ms, 30ms, "ledger_lock", 44, "append");
  save(script.on(44, "clerk").span(9ms, 20ms, "other"));
  EXPECT_THAT(verdict(), Not(HasSubstr("clerk")));
  EXPECT_THAT(json_of({"explain", "trace", "other"}).at("verdict").get<std::string>(),
              Not(HasSubstr("waiting")));
}

TEST_F(Explain, NamesADeadlock) {
  Script script = with_typical_jobs();
  script.begin(10ms, "job").lock_wait(11ms, {}, "first", 44, "pay");
  save(script.on(44, "clerk").lock_wait(12ms, {}, "second", 43, "refund"));
  EXPECT_THAT(explained().at("notes").dump(), HasSubstr("--open"));
  const Json answer = explained({"--open"});
  EXPECT_EQ(answer.at("deadlock"), true);
  EXPECT_THAT(
      answer.at("verdict").get<std::string>(),
      ::testing::EndsWith("mutex second, which worker (41/43) held in refund: a deadlock."));
}

TEST_F(Explain, BlamesWhatDiffersFromATypicalSpanAndNotWhatIsLargest) {
  Script script;
  script.state(0ms, "running");
  for (const Duration at : {100ms, 200ms, 300ms}) {
    script.span(at, at + (at == 200ms ? 18ms : 10ms), "job").span(at, at + 10ms, "fetch");
    script.state(at, "blocked").state(at + 10ms, "running");
  }
  script.state(211ms, "preempted").state(218ms, "running");
  save(script.on(44, "hog").state(211ms, "running").state(217ms, "blocked"));
  EXPECT_EQ(verdict(),
            "This job took 18.0ms, against 10.0ms for a typical one: it was pre-empted for 7.00ms, "
            "and hog (41/44) had its CPU for 6.00ms.");
  // One that the selection picks is still compared with all.
  EXPECT_EQ(verdict({"--since", "250ms"}),
            "This job took 10.0ms, against 10.0ms for a typical one: it was asleep or blocked for "
            "10.0ms inside fetch.");
}

TEST_F(Explain, BlamesPageFaultsOnlyWhenThereAreMany) {
  Script script = with_typical_jobs();
  script.span(10ms, 20ms, "job", Payload().number("id", 1)).span(30ms, 40ms, "job");
  script.sample(11ms, {"fill"}, "page-faults", 5000).sample(31ms, {"fill"}, "page-faults", 150);
  save(script);
  EXPECT_THAT(verdict({"--filter", "id == 1"}),
              HasSubstr("it took 5,000 page faults in 10.0ms, mostly in fill"));
  EXPECT_EQ(explained({"--since", "25ms"}).at("cause"), "running");
}

TEST_F(Explain, WithoutTracersTheTimeIsUnknownAndTheOptionsAreNamed) {
  Script script;
  script.span(10ms, 30ms, "job").span(11ms, 29ms, "save");
  save(script.on(44, "keeper").span(9ms, 28ms, "sweep"));
  const Json answer = explained();
  EXPECT_EQ(answer.at("verdict"),
            "This job took 20.0ms: it spent 20.0ms (18.0ms of it inside save), and whether it ran "
            "or waited is unknown.");
  for (const char* option : {"--sched", "--locks", "--sample"}) {
    EXPECT_THAT(answer.at("notes").dump(), HasSubstr(option));
  }
  expect_members(answer.at("span").at("meanwhile").at(0), R"({"name":"sweep", "tid":44})");
}

TEST_F(Explain, SamplesAloneGiveAnEstimateOfTheTimeRunning) {
  Script script;
  for (int at = 1; at <= 8; ++at) script.sample(at * 1ms, {"parse"});
  save(script.span(0ms, 10ms, "job"));
  EXPECT_THAT(verdict(), HasSubstr("it ran for about 8.00ms, mostly in parse"));
}

TEST_F(Explain, WhatALossHidesIsUnknown) {
  Script script = with_typical_jobs();
  script.span(10ms, 30ms, "job").state(11ms, "blocked").loss(12ms, 20ms, 5, /*of_kernel=*/true);
  script.state(25ms, "running").begin(26ms, "save").loss(27ms, 28ms, 1);
  save(script);
  const Json span = explained().at("span");
  expect_members(span.at("states"), R"({"blocked_ns":1000000, "unknown_ns":13000000})");
  EXPECT_EQ(column(span.at("spans"), "/path"), parse_json(R"([[], null, ["save"]])"));
}

TEST_F(Explain, InfersThatTheThreadWhichEndsASpanInsideAnotherWorkedOnIt) {
  Script script;
  script.by_id(1ms, Kind::begin, "job", 7).on(44, "back").state(0ms, "running");
  save(script.span(0ms, 9ms, "flush").by_id(9ms, Kind::end, "job", 7));
  EXPECT_THAT(verdict(), HasSubstr("back (41/44) (inferred) ran for 8.00ms inside flush"));
}

TEST_F(Explain, AnotherSourceWithTheSameThreadsIsNoEvidence) {
  save(with_typical_jobs().span(10ms, 30ms, "job"));
  save(Script().state(11ms, "blocked").lock_wait(12ms, 29ms, "far", 44, "f"), "other");
  const Json span = json_of({"explain", "other", "trace", "job"}).at("span");
  EXPECT_EQ(span.at("source"), "trace");
  EXPECT_EQ(span.at("states").at("running_ns"), 20'000'000);
}

TEST_F(Explain, SaysWhyThereIsNothingToExplain) {
  save(with_typical_jobs().end(5ms, "wrapped"));
  save(Script(), "empty");
  expect_refusal({"explain", "trace", "jbo"}, 1, "the nearest name is 'job'");
  expect_refusal({"explain", "trace", "wrapped"}, 1, "has both its begin and its end");
  expect_refusal({"explain", "trace", "job", "--filter", "duration > 1s"}, 1, "leaves out every");
  expect_refusal({"explain", "empty", "job"}, 1, "nor any other");
  expect_refusal({"explain", "trace"}, 2, "needs SPAN_NAME");
}

TEST_F(Explain, HostileTextStaysTextAndDamageIsReported) {
  Script script = rising_jobs(900);
  script.span(1s, 2s, "job", Payload().text("k", kHostileText)).span(1s, 2s, "a\x1b[2J");
  script.lock_wait(1s, 2s, kHostileText, 44, kHostileText);
  save(script.on(44, kHostileText).unlock(1999ms, kHostileText));
  EXPECT_EQ(explained().at("holders").size(), 1);
  damage();
  const Outcome outcome = lookback({"explain", "trace", "job"});
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(outcome.out, HasSubstr("The holder"));
  expect_safe_on_a_terminal(outcome.out);
}

#ifdef ANSWERS_PLANTED

// On a loaded machine any span may really lose most of its time to pre-emption, so that is never
// a wrong verdict. The evidence must be there regardless.
class Planted : public Explain {
 protected:
  // False where the kernel won't be traced.
  [[nodiscard]] bool record(const std::string& plant, const Arguments& sampling) {
    const Outcome outcome =
        lookback(join(join({"record", "-o", "trace", "--sched", "--locks"}, sampling),
                      {"--", ANSWERS_PLANTED, plant}));
    EXPECT_EQ(outcome.status, 0) << outcome;
    if (outcome.err.find("without samples") != std::string::npos) return false;
    answer = explained({"--filter", "id == 10"});
    span = answer.at("span");
    return true;
  }

  void expect_cause(const std::string& cause) const {
    EXPECT_THAT(answer.at("cause").get<std::string>(), ::testing::AnyOf(cause, "preempted"))
        << answer.at("verdict");
    EXPECT_EQ(span.at("waits").empty(), cause != "lock");
  }

  static constexpr const char* kRefused = "perf_event_open is refused here";

 public:
  Json answer;
  Json span;
};

TEST_F(Planted, AHeldLock) {
  if (!record("lock", {"--sample", "999"})) GTEST_SKIP() << kRefused;
  expect_cause("lock");
  const Json& wait = span.at("waits").at(0);
  EXPECT_EQ(wait.at("lock").at("name"), "planted_mutex");
  expect_members(wait.at("holders").at(0), R"({"thread":"helper", "function":"keep_lock"})");
}

TEST_F(Planted, ASleep) {
  if (!record("sleep", {"--sample", "999"})) GTEST_SKIP() << kRefused;
  expect_cause("blocked");
  EXPECT_GT(span.at("states").at("blocked_ns"), 100'000'000);
}

TEST_F(Planted, AHotFunction) {
  if (!record("hot", {"--sample", "999"})) GTEST_SKIP() << kRefused;
  expect_cause("running");
  EXPECT_THAT(span.at("samples").at("stacks").at(0).dump(), HasSubstr("hot_function"));
}

TEST_F(Planted, ACpuHog) {
  if (!record("hog", {"--sample", "999"})) GTEST_SKIP() << kRefused;
  expect_cause("preempted");
  EXPECT_THAT(span.at("preempted_by").dump(), HasSubstr("helper"));
}

TEST_F(Planted, ABurstOfPageFaults) {
  if (!record("faults", {"--sample-on", "page-faults", "--sample-every", "50"})) {
    GTEST_SKIP() << kRefused;
  }
  expect_cause("page_faults");
  EXPECT_EQ(span.at("page_faults").at("functions").at(0).at("function"), "touch_pages");
  EXPECT_GT(span.at("page_faults").at("count"), 3000);
}

TEST_F(Planted, ABufferIsReadTwiceAsATraceIs) {
  Child program = start({ANSWERS_PLANTED, "sleep"}, {{"LOOKBACK_KEEP", "always"}});
  ASSERT_EQ(program.wait().status, 0);
  span = json_of({"explain", program.pid_text(), "job", "--filter", "id == 10"}).at("span");
  EXPECT_THAT(column(span.at("spans"), "/path").dump(), HasSubstr(R"(["step"])"));
  EXPECT_EQ(span.at("states").at("unknown_ns"), span.at("duration_ns"));
}

#endif

}  // namespace
}  // namespace lookback::testing
