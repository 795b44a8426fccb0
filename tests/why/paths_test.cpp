// The critical path through threads, queues and processes, read from killed programs.
#include "fixture.hpp"

namespace lookback::testing {
namespace {

class Paths : public Why {
 protected:
  [[nodiscard]] std::string killed(const std::string& scenario) const {
    Child chains = start({program("chains"), scenario});
    EXPECT_EQ(chains.read_line(), "ready");
    chains.kill();
    return chains.pid_text();
  }

  // Every path must fill its span.
  [[nodiscard]] Json explained(const Arguments& sources, int number = 20,
                               const Arguments& more = {}) const {
    const Json answer =
        json_of(join(join({"explain"}, sources),
                     join({"request", "--filter", "n == " + std::to_string(number)}, more)));
    std::int64_t time = answer.at("span").at("time_ns");
    for (const Json& step : answer.at("path")) {
      EXPECT_EQ(step.at("time_ns"), time) << answer.at("path");
      time += step.at("duration_ns").get<std::int64_t>();
    }
    EXPECT_EQ(time - answer.at("span").at("time_ns").get<std::int64_t>(),
              answer.at("span").at("duration_ns"));
    return answer;
  }

  static Json longest_step(const Json& answer) {
    const Json& path = answer.at("path");
    return *std::max_element(path.begin(), path.end(), [](const Json& a, const Json& b) {
      return a.at("duration_ns") < b.at("duration_ns");
    });
  }

  static std::string verdict(const Json& answer) { return answer.at("verdict"); }

  // A server is known to have recorded its answer only once it waits for the next request.
  void kill_when_idle(Child& server) const {
    EXPECT_TRUE(wait_until([&] {
      const Json process = process_in(server.pid_text());
      const Json& threads = process.at("threads");
      const bool has_waits = process.at("parts").dump().find("waits") != std::string::npos;
      return std::all_of(threads.begin(), threads.end(), [has_waits](const Json& thread) {
        if (!thread.at("open_spans").empty()) return false;
        return !has_waits ||
               (!thread.at("wait").is_null() && thread.at("wait").at("call") != "write");
      });
    }));
    server.kill();
  }

  struct Pids {
    std::string client;
    std::string server;
  };

  [[nodiscard]] Pids talk(const std::string& client_role, const std::string& server_role,
                          const std::string& at, const Environment& environment = {}) const {
    Child server = start({program("peers"), server_role, at}, environment);
    Child client = start({program("peers"), client_role, server.read_line()}, environment);
    EXPECT_EQ(client.read_line(), "ready");
    kill_when_idle(server);
    client.kill();
    return {client.pid_text(), server.pid_text()};
  }

  // Returns the pids of the client, the relay and the server.
  [[nodiscard]] Arguments three_hosts(Environment environment) const {
    environment["SHIFT"] = "-7000";
    Child server = start({program("peers"), "server", kTcp}, environment);
    environment["SHIFT"] = "2500";
    Child relay = start({program("peers"), "relay", kTcp, server.read_line()}, environment);
    environment.erase("SHIFT");
    Child client = start({program("peers"), "client", relay.read_line()}, environment);
    EXPECT_EQ(client.read_line(), "ready");
    kill_when_idle(relay);
    kill_when_idle(server);
    client.kill();
    return {client.pid_text(), relay.pid_text(), server.pid_text()};
  }

  static constexpr const char* kTcp = "tcp:127.0.0.1:0";
};

TEST_F(Paths, QueuedRequestNamesTheOtherRequestAndItsCause) {
  for (const std::string scenario : {"queue", "queue-unmarked"}) {
    const Json answer = explained({killed(scenario)});
    EXPECT_EQ(answer.at("cause"), "queued") << scenario;
    EXPECT_THAT(verdict(answer),
                ContainsRegex("it was queued for .*, while worker .* worked on request 19 and "
                              "waited .* in fsync\\(.*/journal\\), called from write_journal"));
    EXPECT_EQ(longest_step(answer).value("behind", ""), "request 19");
    EXPECT_EQ(longest_step(answer).at("inferred"), scenario != "queue");
  }
}

TEST_F(Paths, WorkIsBlamedOnTheThreadThatDidItAndProfiledThere) {
  for (const std::string scenario : {"stages", "stages-unmarked", "coroutines"}) {
    const std::string pid = killed(scenario);
    const Json answer = explained({pid});
    EXPECT_THAT(verdict(answer), ContainsRegex(": parser .* inside parse")) << scenario;
    EXPECT_EQ(longest_step(answer).value("thread", ""), "parser");
    EXPECT_EQ(longest_step(answer).at("inferred"), scenario == "stages-unmarked");
    EXPECT_EQ(verdict(answer).find("(inferred)") != std::string::npos,
              scenario == "stages-unmarked");
    EXPECT_THAT(text_of({"profile", pid, "--span", "request", "--filter", "n == 20"}),
                HasSubstr("parse"))
        << scenario;
    EXPECT_EQ(named(print(pid, {"--events", "request"}), "request").size(), 60);
  }
}

TEST_F(Paths, FiberIsQueuedWhileAnotherRuns) {
  const Json answer = explained({killed("fibers")});
  EXPECT_THAT(verdict(answer),
              ContainsRegex("was queued for .* worked on request 0 and .* inside parse"));
}

TEST_F(Paths, ResumeAcrossASuspensionBlamesNobody) {
  const Json answer = explained({killed("suspended")});
  EXPECT_EQ(answer.at("cause"), "unknown");
  EXPECT_THAT(answer.at("notes").dump(), HasSubstr("suspended inside a LOOKBACK_RESUME"));
}

TEST_F(Paths, FutureLeadsToTheWorkerAndOnToTheHolder) {
  const Json answer = explained({killed("future")});
  EXPECT_THAT(verdict(answer),
              ContainsRegex("until worker .* woke it; .* in post_entry for mutex ledger_mutex, "
                            "which holder .* held in rebuild_ledger while it waited .* in fsync"));
  EXPECT_EQ(longest_step(answer).value("thread", ""), "holder");
  EXPECT_EQ(longest_step(answer).at("link"), "holder");
  EXPECT_EQ(longest_step(answer).value("call", ""), "fsync");
}

TEST_F(Paths, WakerIsBlamedNeitherForNothingNorAfterItsSignal) {
  const Json woken = explained({killed("broadcasts")});
  // On a busy machine, the waiter may take long enough between its waits to seem at work.
  if (woken.at("span").at("states").at("preempted_ns") < 1'000'000) {
    EXPECT_EQ(longest_step(woken).value("thread", ""), "mine");
  }
  const Json answer = explained({killed("relock")});
  EXPECT_EQ(longest_step(answer).at("cause"), "condition");
  EXPECT_THAT(answer.dump(), Not(HasSubstr("later_work")));
}

TEST_F(Paths, ChainOfTenThreadsIsFollowedToItsEnd) {
  const Json answer = explained({killed("long")});
  EXPECT_EQ(answer.at("holders").size(), 10);
  EXPECT_EQ(longest_step(answer).value("thread", ""), "level10");
}

TEST_F(Paths, ClientIsJoinedToItsServerByThePidAlone) {
  for (const std::string at : {kTcp, "unix:socket", "pipe:fifo"}) {
    const Pids pids = talk("client", "server", at);
    for (const Arguments& sources : {Arguments{pids.client}, Arguments{pids.client, pids.server}}) {
      const Json answer = explained(sources);
      EXPECT_THAT(verdict(answer), ContainsRegex("in read\\(.*, for store \\(" + pids.server +
                                                 "/.*, which waited .* in fsync\\(.*/journal\\)"))
          << at;
      EXPECT_EQ(longest_step(answer).at("link"), "connection");
      EXPECT_EQ(longest_step(answer).at("inferred"), at == "unix:socket");
    }
  }
}

TEST_F(Paths, PeerThatIsNotRecordedIsNamedByItsAddress) {
  Child server = start({program("peers"), "server", kTcp}, {{"LOOKBACK_PROFILE", "off"}});
  const std::string at = server.read_line();
  Child client = start({program("peers"), "client", at});
  ASSERT_EQ(client.read_line(), "ready");
  const Json answer = explained({client.pid_text()});
  EXPECT_EQ(longest_step(answer).value("object", ""), at.substr(4));
  EXPECT_THAT(answer.at("holders"), IsEmpty());
}

TEST_F(Paths, CallIsQueuedInTheServerBehindAnotherClient) {
  for (const Environment& environment : {Environment{}, Environment{{"HEADERS", "1"}}}) {
    const Json answer = explained({talk("rivals", "single", kTcp, environment).client});
    EXPECT_THAT(
        verdict(answer),
        ContainsRegex("for a call to why_peers.* that was queued for .*, while store .* in fsync"));
    EXPECT_EQ(longest_step(answer).at("cause"), "queued");
  }
}

TEST_F(Paths, HeadersJoinProcessesWithoutTheProfileLibrary) {
  const Json answer = explained(
      {talk("client", "server", kTcp, {{"HEADERS", "1"}, {"LOOKBACK_PROFILE", "-waits,-usage"}})
           .client});
  EXPECT_THAT(verdict(answer),
              ContainsRegex("calling store .*\\(inferred\\), which .* inside serve"));
}

TEST_F(Paths, ShiftedClocksAreCorrectedAndTheAnswerSaysByHowMuch) {
  for (const bool has_headers : {true, false}) {
    const Arguments hosts =
        three_hosts(has_headers ? Environment{{"HEADERS", "1"}} : Environment{});
    const Json answer =
        explained(hosts, 20, has_headers ? Arguments{} : Arguments{"--follow", "n"});
    EXPECT_THAT(
        verdict(answer),
        ContainsRegex("for relay .*, which waited .* for store .*, which waited .* in fsync"));
    EXPECT_EQ(longest_step(answer).at("link"), has_headers ? "traceparent" : "key");
    ASSERT_EQ(answer.value("clocks", Json::array()).size(), 2) << answer.at("notes");
    for (const Json& clock : answer.at("clocks")) {
      const double truth = clock.at("source") == hosts[1] ? -2.5e9 : 7e9;
      EXPECT_NEAR(clock.at("offset_ns").get<double>(), truth, clock.value("error_ns", 2e7) + 1e6);
    }
    EXPECT_THAT(answer.at("notes").dump(),
                ContainsRegex("The clock of " + hosts[1] + " was .*2.[45].s ahead"));
  }
}

TEST_F(Paths, ServerThatOutlastsItsCallerIsNotTakenForTheCaller) {
  EXPECT_THAT(
      verdict(explained(three_hosts({{"LINGER", "1"}}), 20, {"--follow", "n"})),
      ContainsRegex("for relay .*, which waited .* for store .*, which waited .* in fsync"));
}

TEST_F(Paths, ExportHasParentsAndFlowsAndNoChildBeforeItsParent) {
  const Arguments hosts = three_hosts({{"HEADERS", "1"}});
  const Json events =
      parse_json(text_of(join(join({"export"}, hosts), {"--format", "chrome", "-o", "-"})))
          .at("traceEvents");
  std::map<int, Json> spans;
  std::map<std::string, double> sent;
  for (const Json& event : events) {
    if (event.contains("args") && event.at("args").contains("_span_id"))
      spans[event.at("args").at("_span_id")] = event;
    if (event.value("flow_out", false)) sent[event.at("bind_id")] = event.at("ts");
  }
  int children = 0;
  for (const auto& [id, span] : spans) {
    if (span.at("name") != "lookback.trace") continue;
    ++children;
    const Json& parent = spans.at(span.at("args").at("_parent_id"));
    EXPECT_NE(parent.at("pid"), span.at("pid"));
    EXPECT_LE(parent.at("ts"), sent.at(span.at("bind_id")));
    EXPECT_LE(sent.at(span.at("bind_id")), span.at("ts"));
  }
  EXPECT_EQ(children, 60);
}

struct Crowd {
  const char* client;
  const char* server;
  const char* at;
  bool has_headers;
  bool must_link;
};

class Crowds : public Paths, public ::testing::WithParamInterface<Crowd> {};

TEST_P(Crowds, NoLinkIsWrongWithAHundredRequestsInFlight) {
  const Crowd crowd = GetParam();
  const Pids pids = talk(crowd.client, crowd.server, crowd.at,
                         crowd.has_headers ? Environment{{"HEADERS", "1"}} : Environment{});
  const Records served = named(print(pids.server, {"--events", "serve"}), "serve");
  int linked = 0;
  for (int number = 0; number < 300; number += 29) {
    const Json answer = explained({pids.client}, number);
    // Before it sends, a request may wait for another's connection, and so for that one's server.
    const Json& path = answer.at("path");
    const auto last = std::find_if(path.rbegin(), path.rend(), [&](const Json& step) {
      return std::to_string(step.value("pid", 0)) == pids.server &&
             step.at("duration_ns") > 40'000'000;
    });
    const auto own = std::ranges::find_if(served, [number](const Json& record) {
      return record.at("kind") == "begin" && record.at("fields").at("n") == number;
    });
    ASSERT_NE(own, served.end());
    if (last == path.rend() || last->at("cause") == "queued" ||
        last->at("time_ns").get<std::int64_t>() + last->at("duration_ns").get<std::int64_t>() <
            own->at("time_ns"))
      continue;
    ++linked;
    EXPECT_EQ(last->at("tid"), own->at("tid")) << number << ": " << verdict(answer);
  }
  if (crowd.must_link) {
    EXPECT_GE(linked, 9);
  }
}

INSTANTIATE_TEST_SUITE_P(Why, Crowds,
                         ::testing::Values(Crowd{"pooled", "server", "tcp:127.0.0.1:0", false,
                                                 true},
                                           Crowd{"pooled", "pool", "unix:socket", false, false},
                                           Crowd{"pooled", "pool", "unix:socket", true, true},
                                           Crowd{"shared", "pool", "tcp:127.0.0.1:0", false, false},
                                           Crowd{"shared", "pool", "tcp:127.0.0.1:0", true, true}),
                         [](const auto& each) {
                           return std::string(each.param.client) + '_' +
                                  std::string(each.param.at, 3) +
                                  (each.param.has_headers ? "_headers" : "");
                         });

TEST_F(Paths, SlowestAreComparedWithTypicalOnes) {
  const std::string pid = killed("ledger");
  const Json slowest = json_of({"explain", pid, "request"}).at("slowest");
  EXPECT_EQ(slowest.at("count"), 10);
  EXPECT_THAT(slowest.at("verdict").get<std::string>(),
              ContainsRegex(
                  "of the 10 slowest waited for mutex ledger_mutex; (all|.) have items ≥ 10.\\.$"));
  EXPECT_EQ(slowest.at("fields").at(0).at("typical_count"), 0);
  EXPECT_THAT(text_of({"explain", pid, "request"}), HasSubstr("THE 10 SLOWEST"));
  EXPECT_THAT(json_of({"explain", killed("healthy"), "request"}).at("slowest").dump(),
              Not(HasSubstr("waited")));
}

TEST_F(Paths, FollowSaysWhenTheSpanHasNoSuchKey) {
  EXPECT_THAT(explained({killed("future")}, 20, {"--follow", "nothing"}).at("notes").dump(),
              HasSubstr("no field or context 'nothing'"));
}

#ifdef SHOP_PROGRAMS
TEST_F(Paths, ShopExampleLeadsFromTheQueueToTheStocktake) {
  Child store = start({SHOP_PROGRAMS "/shop_store", "shop"});
  ASSERT_EQ(store.read_line(), "ready");
  Child front = start({SHOP_PROGRAMS "/shop_front", "shop"});
  ASSERT_EQ(front.read_line(), "done");
  EXPECT_THAT(
      text_of({"explain", front.pid_text(), "order", "--filter", "number == 2010"}),
      ContainsRegex("was queued for .* worked on order 200.* for clerk .*inside stocktake"));
}
#endif

}  // namespace
}  // namespace lookback::testing
