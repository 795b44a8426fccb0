// What `export --format otlp` writes. tests/adapters sends it over HTTP.
#include "support/otlp.hpp"

#include <set>

#include "answers/readers.hpp"

namespace lookback::testing {
namespace {

using ::testing::UnorderedElementsAre;

constexpr const char* kTrace = "4bf92f3577b34da6a3ce929d0e0e4736";

class Otlp : public Exports {
 protected:
  [[nodiscard]] Telemetry exported(const Arguments& more = {"trace"},
                                   const Environment& variables = {}) const {
    const Outcome outcome =
        lookback(join({"export", "--format", "otlp", "-o", "out"}, more), variables);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return Telemetry(parse_records(read_file(work_folder() / "out")));
  }

  // Requests of 1ms. The 60th takes 31ms, and waits for a lock.
  static Script requests() {
    Script script;
    for (int n = 1; n <= 100; ++n) {
      const Duration at = n * 100ms;
      const Duration stall = n == 60 ? 30ms : 0ms;
      script.span(at, at + 1ms + stall, "request", Payload().number("n", n));
      script.span(at + 100us, at + 200us, "parse").span(at + 300us, at + 900us + stall, "save");
      script.add(at + 150us,
                 samples::log_line(Syntax::braces, "parsed {}", Payload().number("n", n)));
      if (n == 60) script.lock_wait(at + 400us, at + 400us + stall, "wal", 44, "flush");
      script.poll_wait(at + 35ms, at + 99ms, {"poll", "main"});
    }
    return script;
  }

  static samples::Sample in_trace(Kind kind, const std::string& name, std::uint64_t number,
                                  const Payload& fields = {}) {
    samples::Sample sample =
        samples::sample_of({.name = name,
                            .kind = kind,
                            .pairing = kind == Kind::event ? Pairing::none : Pairing::thread},
                           fields, Payload().text("trace_id", kTrace));
    sample.span = kind == Kind::event ? 0 : number;
    return sample;
  }
};

TEST_F(Otlp, ASelectedSpanBringsItsWholeTreeAndItsVerdict) {
  save(requests());
  for (const Arguments& selection :
       {Arguments{"--filter", "duration > 10ms"},
        Arguments{"--events", "request", "--filter", "n == 60"},
        Arguments{"--events", "request", "--since", "5.92s", "--until", "5.95s"}}) {
    const Telemetry sent = exported(join({"trace"}, selection));
    ASSERT_THAT(names_of(sent.spans),
                UnorderedElementsAre("request", "parse", "save", "wait mutex wal"));
    const Json request = only(sent.spans, "request");
    EXPECT_FALSE(request.contains("parentSpanId"));
    expect_members(
        request,
        R"({"startTimeUnixNano":"1798191006000000000", "endTimeUnixNano":"1798191006031000000"})");
    EXPECT_EQ(only(sent.spans, "save").at("parentSpanId"), request.at("spanId"));
    EXPECT_EQ(only(sent.spans, "wait mutex wal").at("parentSpanId"),
              only(sent.spans, "save").at("spanId"));
    EXPECT_EQ(those_with(sent.spans, "traceId", request.at("traceId")).size(), 4);
    EXPECT_EQ(request.at("attributes").at("lookback.verdict"),
              json_of({"explain", "trace", "request"}).at("verdict"));
    ASSERT_EQ(sent.logs.size(), 1);
    EXPECT_EQ(sent.logs[0].at("body").at("stringValue"), "parsed 60");
    EXPECT_EQ(sent.logs[0].at("spanId"), only(sent.spans, "parse").at("spanId"));
  }
}

TEST_F(Otlp, WithoutASelectionAllButIdleWaitsGoInBatches) {
  save(requests());
  const Telemetry sent = exported({"trace"}, {{"OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "100"}});
  EXPECT_EQ(sent.spans.size(), 301);
  EXPECT_EQ(sent.logs.size(), 100);
  EXPECT_EQ(lines_of(read_file(work_folder() / "out")).size(), 5);
  const Json traces = column(sent.spans, "/traceId");
  const Json ids = column(sent.spans, "/spanId");
  EXPECT_EQ(std::set(traces.begin(), traces.end()).size(), 100);
  EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), 301);
  EXPECT_EQ(std::ranges::count(column(sent.spans, "/attributes/lookback.verdict"), Json()), 300);
  EXPECT_EQ(column(exported().spans, "/spanId"), ids);
  EXPECT_THAT(exported({"trace"}, {{"OTEL_LOGS_EXPORTER", "none"}}).logs, ::testing::IsEmpty());
}

TEST_F(Otlp, IdleWaitsThatAreAskedForAreSaidToBeLeftOut) {
  save(requests());
  const Arguments all{"export", "trace", "--format", "otlp", "-o", "out"};
  EXPECT_THAT(lookback(join(all, {"--events", "lookback.wait"})).err,
              ::testing::AllOf(HasSubstr("left out 100 waits outside any span"),
                               ::testing::Not(HasSubstr("no record matches"))));
  EXPECT_THAT(lookback(all).err, ::testing::Not(HasSubstr("left out")));
}

TEST_F(Otlp, AHeaderJoinsTwoProcessesThatAreExportedApart) {
  const Payload header = Payload().number<std::uint64_t>("parent_id", 0xf067aa0ba902b7);
  Script client;
  client.add(0ms, in_trace(Kind::begin, "lookback.trace", 1,
                           Payload().number<std::uint64_t>("parent_id", 0)));
  client.add(1ms, in_trace(Kind::begin, "call", 2))
      .add(2ms, in_trace(Kind::event, "lookback.traceparent", 0, header));
  save(client.add(8ms, in_trace(Kind::end, "call", 2))
           .add(9ms, in_trace(Kind::end, "lookback.trace", 1)),
       "client");
  Script server;
  server.span(0ms, 9ms, "connection").add(3ms, in_trace(Kind::begin, "lookback.trace", 7, header));
  server.add(4ms, in_trace(Kind::begin, "serve", 8)).add(5ms, in_trace(Kind::end, "serve", 8));
  save(server.add(6ms, in_trace(Kind::end, "lookback.trace", 7)), "server");

  const Records calls = exported({"client"}).spans;
  ASSERT_THAT(names_of(calls), UnorderedElementsAre("call", "traceparent"));
  EXPECT_EQ(only(calls, "call").at("traceId"), kTrace);
  EXPECT_FALSE(only(calls, "call").contains("parentSpanId"));
  expect_members(only(calls, "traceparent"), R"({"spanId":"00f067aa0ba902b7", "kind":3})");
  EXPECT_EQ(only(calls, "traceparent").at("parentSpanId"), only(calls, "call").at("spanId"));

  const Records served = exported({"server", "--events", "connection"}).spans;
  expect_members(only(served, "serve"),
                 R"({"parentSpanId":"00f067aa0ba902b7", "kind":2, "flags":769})");
  EXPECT_EQ(only(served, "serve").at("traceId"), kTrace);
  EXPECT_EQ(only(served, "serve").at("links").at(0).at("spanId"),
            only(served, "connection").at("spanId"));
  EXPECT_THAT(names_of(exported({"server", "--events", "serve"}).spans),
              UnorderedElementsAre("serve"));
  EXPECT_THAT(names_of(exported({"client", "server", "--events", "serve"}).spans),
              UnorderedElementsAre("call", "traceparent", "serve"));
}

TEST_F(Otlp, OnlyWhatADeathLeftOpenIsFailed) {
  Script script = rising_jobs(3).begin(5ms, "job").event(6ms, "last");
  save(script.ended(41, {.name = "server", .ending = stream::Ending::crashed, .signal = "SIGSEGV"}),
       "crashed");
  save(script.ended(41, {.name = "server", .ending = stream::Ending::running}), "running");
  const Json failed = only(exported({"crashed", "--filter", "duration > 1h"}).spans, "job");
  expect_members(
      failed.at("status"),
      R"({"code":2, "message":"still open when its process ended: crashed with SIGSEGV"})");
  EXPECT_EQ(failed.at("endTimeUnixNano"), "1798191000006000000");
  EXPECT_THAT(exported({"running", "--filter", "duration > 1h"}).spans, ::testing::IsEmpty());
  const Json open = exported({"running"}).spans.back();
  EXPECT_FALSE(open.contains("status"));
  EXPECT_EQ(open.at("attributes").at("lookback.missing"), "end");
}

TEST_F(Otlp, ValuesKeepTheirTypesAndTheResourceTakesTheVariables) {
  of_every_kind().write(work_folder() / "trace", "web-1");
  const Telemetry sent =
      exported({"trace"}, {{"OTEL_SERVICE_NAME", " \"shop\" "},
                           {"OTEL_RESOURCE_ATTRIBUTES", "service.name=other, team = a%2Cb=c ,"}});
  const Json query = those_with(sent.logs, "eventName", "query").at(0);
  expect_members(query.at("attributes"), R"({"big":"18446744073709551615", "ratio":0.5, "hit":true,
    "peer.port":"80", "thread.id":"43", "text":"=1+1\",\u001b[2J\r\n\u0000\ufffd"})");
  expect_members(
      query.at("resource"),
      R"({"service.name":"shop", "team":"a,b=c", "host.name":"web-1", "process.pid":"41"})");
  EXPECT_EQ(those_with(sent.logs, "eventName", "lookback.lost").size(), 1);
  expect_refusal({"export", "trace", "--format", "otlp", "-o", "-"}, 0,
                 "left out 1 span whose begin");
}

TEST_F(Otlp, WrongSettingsAreRefusedBeforeAnythingIsSent) {
  save(rising_jobs(1));
  const auto refusal = [&](const Arguments& more, const Environment& variables) {
    const Outcome outcome =
        lookback(join({"export", "trace", "--format", "otlp"}, more), variables);
    EXPECT_EQ(outcome.status, 2) << outcome;
    return outcome.err;
  };
  const Arguments url{"-o", "http://127.0.0.1:1"};
  EXPECT_THAT(refusal({}, {}), HasSubstr("OTEL_EXPORTER_OTLP_ENDPOINT"));
  EXPECT_THAT(refusal({"-o", "localhost:4318"}, {}), HasSubstr("starts with http://"));
  EXPECT_THAT(refusal(url, {{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"}}),
              HasSubstr("not one of http/protobuf"));
  EXPECT_THAT(refusal(url, {{"OTEL_EXPORTER_OTLP_HEADERS", "a=b%0D%0AHost: c"}}),
              HasSubstr("control character"));
  EXPECT_THAT(refusal(url, {{"OTEL_EXPORTER_OTLP_HEADERS", "Bearer secret"}}),
              ::testing::AllOf(HasSubstr("item 1 is not KEY=VALUE"), Not(HasSubstr("secret"))));
  EXPECT_FALSE(exists(work_folder() / "localhost:4318"));
}

}  // namespace
}  // namespace lookback::testing
