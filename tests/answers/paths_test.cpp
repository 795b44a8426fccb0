// Critical paths on traces with chosen times, and the links that the exports store.
#include "analysis/explanation.hpp"
#include "answers/readers.hpp"
#include "reader/trace.hpp"
#include "stream/excerpts.hpp"

namespace lookback::testing {
namespace {

Payload resumed(std::uint64_t id) { return Payload().number("resumed_id", id); }
Payload parent(std::uint64_t id) { return Payload().number("parent_id", id); }

// Request 2 is queued behind request 1, and then calls the store.
Script front_end() {
  Script script;
  script.on(42, "acceptor")
      .by_id(1ms, Kind::begin, "request", 1)
      .by_id(2ms, Kind::begin, "request", 2);
  script.on(43, "worker").span(1100us, 10ms, "request.resume", resumed(1)).span(2ms, 9ms, "parse");
  script.by_id(9500us, Kind::end, "request", 1).span(10ms, 12ms, "request.resume", resumed(2));
  script.event(11ms, "lookback.traceparent", parent(77));
  return script.span(17ms, 19ms, "request.resume", resumed(2)).by_id(18ms, Kind::end, "request", 2);
}

Script store(Duration shift = {}) {
  Script script;
  return script.on(50, "clerk").span(13ms + shift, 16ms + shift, "lookback.trace", parent(77));
}

void wait(Script& script, Duration from, Duration until, const Payload& fields, int result = 0) {
  script.add(from, samples::span_edge(Kind::begin, Pairing::thread, "lookback.wait", 1001, fields));
  script.add(until, samples::span_edge(Kind::end, Pairing::thread, "lookback.wait", 1001,
                                       Payload().number("result", result)));
}

Payload end_at(const char* local, const char* remote) {
  return Payload()
      .text("connection", "network")
      .number("inode", 1)
      .text("local", local)
      .text("remote", remote);
}

class CountedTrace final : public stream::Trace {
 public:
  explicit CountedTrace(const std::vector<std::string>& names) : trace_(names) {}

  [[nodiscard]] std::unique_ptr<stream::BatchSource> read(const stream::Part& part) const override {
    for (std::uint32_t source = 0; source < source_count(); ++source)
      readings[source] += part.source.value_or(source) == source ? 1 : 0;
    return trace_.read(part);
  }
  [[nodiscard]] std::uint32_t source_count() const override { return trace_.source_count(); }

  mutable std::map<std::uint32_t, int> readings;

 private:
  reader::OpenedTrace trace_;
};

using CriticalPath = Exports;

TEST_F(CriticalPath, APartOfARequestIsWorkOnItAndAnyOtherRequestIsNot) {
  Script script;
  script.by_id(0ms, Kind::begin, "request", 1).by_id(1ms, Kind::begin, "other", 2);
  script.span(1500us, 40ms, "request.resume", resumed(1)).by_id(2ms, Kind::begin, "query", 3);
  script.span(3ms, 35ms, "query.resume", resumed(3)).by_id(4ms, Kind::begin, "send", 4);
  script.span(5ms, 25ms, "send.resume", resumed(4)).poll_wait(6ms, 24ms, {"poll", "talk"});
  script.by_id(26ms, Kind::end, "send", 4).span(27ms, 32ms, "other.resume", resumed(2));
  script.by_id(33ms, Kind::end, "other", 2).by_id(36ms, Kind::end, "query", 3);
  save(script.by_id(39ms, Kind::end, "request", 1));
  const Json answer = json_of({"explain", "trace", "request"});
  EXPECT_THAT(answer.value("verdict", ""), HasSubstr("waited 18.0ms in poll"));
  expect_members(answer.at("span").at("spans").at(0),
                 R"({"path":["query", "send"], "duration_ns":20000000})");
  Duration queued{};
  for (const Json& step : answer.at("path"))
    queued +=
        Duration(step.at("cause") == "queued" ? step.at("duration_ns").get<std::int64_t>() : 0);
  EXPECT_EQ(queued, 1500us + 5ms);
  EXPECT_THAT(column(json_of({"explain", "trace", "send"}).at("span").at("spans"), "/path").dump(),
              Not(HasSubstr("query")));
}

TEST_F(CriticalPath, HasEachStepToTheNanosecond) {
  save(front_end(), "front");
  save(store(), "store");
  const Json answer = json_of({"explain", "front", "store", "request"});
  const Records path = answer.at("path");
  EXPECT_EQ(column(path, "/duration_ns"),
            parse_json("[8000000, 2000000, 1000000, 3000000, 1000000, 1000000]"));
  EXPECT_EQ(column(path, "/cause"),
            parse_json(R"(["queued", "unknown", "transit", "unknown", "queued", "unknown"])"));
  EXPECT_EQ(column(path, "/tid"), parse_json("[43, 43, null, 50, 43, 43]"));
  EXPECT_EQ(path[0].at("behind"), "request 1");
  EXPECT_EQ(answer.at("span").at("states").at("queued_ns"), 9'000'000);
  EXPECT_FALSE(answer.contains("clocks"));
}

// An event loop is busy for 90ms, and then loses its CPU in a poll that has the request ready.
TEST_F(CriticalPath, ShortPollDoesNotMakeABusyServerIdle) {
  Script script;
  script.on(42, "client").span(1ms, 101ms, "request");
  wait(script, 2ms, 100ms,
       end_at("a:1", "b:2")
           .text("call", "read")
           .text("wait", "socket")
           .text("asker", "this_thread"));
  wait(script.on(43, "loop"), 95ms, 98ms,
       Payload().text("call", "epoll_wait").text("wait", "poll"));
  script.event(99ms, "lookback.send",
               end_at("b:2", "a:1")
                   .duration("ago", 0)
                   .duration("asked_ago", 1'000'000)
                   .number("asked_tid", 43));
  save(script);
  const Json step = json_of({"explain", "trace", "request"}).at("path").at(1);
  expect_members(step, R"({"cause":"queued", "tid":43, "duration_ns":96000000, "inferred":true})");
}

// The client has sent a header to one server, and waits for another.
TEST_F(CriticalPath, OpenCallIsNotBlamedForAnotherWait) {
  const auto explained = [this](Duration child_until, int result, const std::string& name) {
    Script script;
    script.on(42, "client")
        .span(1ms, 202ms, "request")
        .event(1500us, "lookback.traceparent", parent(77));
    wait(script, 2ms, 201ms,
         end_at("a:1", "b:2")
             .text("call", "read")
             .text("wait", "socket")
             .text("asker", "this_thread"),
         result);
    script.on(50, "signed").span(2ms, child_until, "lookback.trace", parent(77));
    if (result == 0)
      script.on(60, "unsigned")
          .event(200ms, "lookback.send", end_at("b:2", "a:1").duration("ago", 0));
    save(script, name);
    return json_of({"explain", name, "request"}).at("holders").at(0);
  };
  EXPECT_EQ(explained(120ms, 0, "early").at("thread"), "unsigned");
  EXPECT_EQ(explained(300ms, 0, "late").at("thread"), "unsigned");
  expect_members(explained(300ms, ETIMEDOUT, "given-up"),
                 R"({"thread":"signed", "inferred":true})");
}

TEST_F(CriticalPath, BeginnerHasTheRequestInTheSpansThatItEntersAtOnce) {
  Script script;
  script.on(42, "acceptor").by_id(1ms, Kind::begin, "request", 1).span(2ms, 50ms, "parse");
  save(script.on(43, "worker")
           .span(60ms, 62ms, "request.resume", resumed(1))
           .by_id(61ms, Kind::end, "request", 1));
  const Records path = json_of({"explain", "trace", "request"}).at("path");
  EXPECT_EQ(column(path, "/duration_ns"), parse_json("[49000000, 10000000, 1000000]"));
  EXPECT_EQ(column(path, "/inferred"), parse_json("[true, false, false]"));
}

TEST_F(CriticalPath, ChildNeverPrecedesItsParent) {
  save(front_end(), "front");
  save(store(-5ms), "store");
  const Json clock = json_of({"explain", "front", "store", "request"}).at("clocks").at(0);
  EXPECT_EQ(clock.at("source"), "store");
  EXPECT_GE(clock.at("offset_ns"), 3'000'000);
  EXPECT_LE(clock.at("offset_ns"), 7'000'000);
}

// The message is handled long after its sender has gone on, by a clock that is right.
TEST_F(CriticalPath, CallerThatDoesNotWaitMovesNoClock) {
  Script sender;
  Script receiver;
  for (int at = 1; at <= 20; ++at) {
    const auto id = static_cast<std::uint64_t>(at);
    sender.span(at * 100ms, at * 100ms + 2ms, "request")
        .event(at * 100ms + 100us, "lookback.traceparent", parent(id));
    receiver.span(at * 100ms + at * 3ms, at * 100ms + at * 3ms + 1ms, "lookback.trace", parent(id));
  }
  save(sender, "front");
  save(receiver, "store");
  const Json answer = json_of({"explain", "front", "store", "request"});
  EXPECT_FALSE(answer.contains("clocks"));
  EXPECT_EQ(answer.at("path").size(), 1);
}

// The store's clock is behind, and nothing bounds it from the other side. Records of one moment are
// read in the order of their threads, so the store's would come before the header.
TEST_F(CriticalPath, ChildThatSetsTheOffsetOfItsClockKeepsItsParent) {
  Script sender;
  sender.on(60, "front").span(3s, 3s + 200us, "request");
  save(sender.event(3s + 100us, "lookback.traceparent", parent(7)), "front");
  Script receiver;
  save(receiver.on(50, "store").span(1s, 1s + 5ms, "lookback.trace", parent(7)), "store");
  for (const Arguments& sources : {Arguments{"front", "store"}, Arguments{"store", "front"}}) {
    const Outcome exported = lookback(join({"export", "--format", "chrome", "-o", "-"}, sources));
    EXPECT_THAT(exported.err, HasSubstr("Its times are corrected"));
    EXPECT_THAT(exported.out, HasSubstr(R"("_parent_id")")) << sources[0];
  }
}

// In the first call the client has lost its CPU, and so has no wait. In the second the relay has,
// just after its answer.
TEST_F(CriticalPath, ShortCallsThatLostTheirCpuDoNotMisleadTheClocks) {
  const auto call = [](int n) { return Payload().number("n", n); };
  const Payload read = Payload(end_at("a:1", "b:2")).text("call", "read").text("wait", "socket");
  Script client;
  client.span(10ms, 14ms, "request", call(1)).span(20ms, 22ms, "request", call(2));
  wait(client.span(100ms, 300ms, "request", call(3)), 100001us, 299990us, read);
  wait(client, 20001us, 21990us, read);
  Script relay;
  relay.on(50, "relay").span(2510500us, 2513900us, "serve", call(1));
  wait(relay.span(2521ms, 2522500us, "serve", call(2)), 2510600us, 2513800us, read);
  save(client, "client");
  save(relay.span(2600010us, 2799950us, "serve", call(3)), "relay");
  const Json answer = json_of({"explain", "client", "relay", "request", "--follow", "n"});
  ASSERT_TRUE(answer.contains("clocks"));
  EXPECT_NEAR(answer.at("clocks").at(0).at("offset_ns").get<double>(), -2.5e9, 30e3);
  EXPECT_THAT(answer.value("verdict", ""), HasSubstr("for relay"));
}

// The server is 2.5s ahead. It gets its CPU 3ms late, and loses it again just after its answer.
TEST_F(CriticalPath, ServerThatLingersAfterItsAnswerGivesTrueBoundsOfItsClock) {
  const auto call = [](int n) { return Payload().number("n", n); };
  const Payload read = Payload(end_at("a:1", "b:2")).text("call", "read").text("wait", "socket");
  Script client;
  wait(client.span(10ms, 12ms, "request", call(1)), 10001us, 11990us, read);
  wait(client.span(100ms, 300ms, "request", call(2)), 100001us, 299990us, read);
  save(client, "client");
  Script server;
  server.on(50, "server").span(2603ms, 2802900us, "serve", call(2));
  Script with_send = server;
  with_send.event(2799900us, "lookback.send",
                  end_at("b:2", "a:1")
                      .duration("ago", 0)
                      .duration("asked_ago", 197'000'000)
                      .number("asked_tid", 50));
  save(with_send, "with_send");
  // Another call begins promptly, and so contradicts the long one's end.
  save(server.span(2510010us, 2511900us, "serve", call(1)), "without");

  for (const std::string source : {"with_send", "without"}) {
    const Json answer = json_of({"explain", "client", source, "request", "--follow", "n"});
    ASSERT_TRUE(answer.contains("clocks")) << source;
    const Json& clock = answer.at("clocks").at(0);
    EXPECT_NEAR(clock.at("offset_ns").get<double>(), -2.5e9, clock.value("error_ns", 20e3));
  }
}

TEST_F(CriticalPath, ReadsEachSourceTwiceHoweverLongTheChain) {
  Script script;
  script.on(100, "first").span(1ms, 100ms, "job");
  for (std::uint32_t tid = 100; tid < 120; ++tid) {
    script.on(tid, "link")
        .lock_wait(2ms, 99ms - (tid - 100) * 1ms, "lock" + std::to_string(tid), tid + 1, "hold");
    script.on(tid + 1, "link").unlock(99ms - (tid - 100) * 1ms - 1us, "lock" + std::to_string(tid));
  }
  save(script, "front");
  save(store(), "store");
  const CountedTrace trace({work_folder() / "front", work_folder() / "store"});
  const analysis::Answer answer = analysis::explain(trace, {}, {"job"}, "");
  EXPECT_EQ(answer.explanation.value().chain.links.size(), 21);
  EXPECT_EQ(trace.readings, (std::map<std::uint32_t, int>{{0, 2}, {1, 2}}));
}

TEST_F(CriticalPath, ExcerptGivesTheSameActivityAsTheWholeTrace) {
  Script script;
  script.on(43, "worker").state(0ms, "running").span(1ms, 500ms, "outer");
  for (int at = 2; at < 400; at += 4) {
    script.on(43, "worker").span(at * 1ms, at * 1ms + 3ms, "inner").sample(at * 1ms + 1ms, {"f"});
    if (at % 3 == 0) script.state(at * 1ms + 2ms, at % 2 == 0 ? "blocked" : "running");
  }
  save(script);
  const reader::OpenedTrace whole({work_folder() / "trace"});
  const Time start = whole.extent().value().first;
  const analysis::Stretch stretch{{{41, 43, "server", "worker"}}, start + 203ms, start + 212ms};
  const auto parts_in = [&stretch](const stream::Trace& trace) {
    std::vector<std::tuple<std::vector<std::string>, Duration, Duration>> parts;
    const analysis::Activity activity = analysis::find_activities(trace, {stretch}).at(0);
    for (const analysis::SpanPart& part : activity.parts)
      parts.emplace_back(part.path, part.time.sum(), part.time[analysis::State::blocked]);
    return parts;
  };
  ASSERT_EQ(parts_in(whole).size(), 2);
  for (const std::size_t room : {stream::Excerpts::kMaxBytes, std::size_t{0}}) {
    stream::Excerpts excerpts({{stretch.from, stretch.until}}, room);
    excerpts.add(whole, 0);
    EXPECT_EQ(parts_in(excerpts), parts_in(whole));
  }
}

TEST_F(CriticalPath, PerfettoFindsTheFlowsInBothTimelines) {
  if (std::getenv("PERFETTO_ENGINE") == nullptr)
    GTEST_SKIP() << "PERFETTO_ENGINE is not set, as scripts/test sets it";
  save(front_end(), "front");
  save(store(), "store");
  for (const std::string format : {"perfetto", "chrome"}) {
    export_as(format, {"front", "store"});
    const Records answers = parse_records(output_of(
        R"(node "$@")", {ANSWERS_SOURCE_DIR "/tests/answers/trace_processor.cjs", "out",
                         "select name from stats where value > 0 and severity != 'info'",
                         R"(select replace(a.name, '.begin', '') || ' > ' || b.name from flow
            join slice a on slice_out = a.id join slice b on slice_in = b.id order by b.ts)"}));
    EXPECT_EQ(answers.at(0), Json::array()) << format;
    EXPECT_EQ(answers.at(1), parse_json(R"(["request > request.resume", "request > request.resume",
        "lookback.traceparent > lookback.trace", "request.resume > request.resume"])"))
        << format;
  }
}

TEST_F(CriticalPath, ParquetHasEachSpansParent) {
  if (!has_duckdb()) GTEST_SKIP() << kNoDuckDb;
  save(front_end(), "front");
  save(store(), "store");
  export_as("parquet", {"front", "store"});
  const Records rows = read_tables(R"(
    SELECT child.name || ' < ' || parent.name || coalesce(' ' || parent.id, '') AS link
    FROM spans child JOIN spans parent ON child.parent_id = parent.span_id ORDER BY child.time;)");
  EXPECT_EQ(column(rows, "/link"),
            parse_json(R"(["request.resume < request 1", "parse < request.resume",
      "request.resume < request 2", "lookback.trace < request.resume", "request.resume < request 2"])"));
}

}  // namespace
}  // namespace lookback::testing
