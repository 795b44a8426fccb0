// OTLP over HTTP, and `tail --format otlp`.
#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>

#include "adapters/fixture.hpp"
#include "support/otlp.hpp"

namespace lookback::testing {
namespace {

const Environment kDirect{
    {"no_proxy", "*"}, {"OTEL_BSP_SCHEDULE_DELAY", "10"}, {"OTEL_BLRP_SCHEDULE_DELAY", "10"}};

Environment with(Environment variables) {
  variables.insert(kDirect.begin(), kDirect.end());
  return variables;
}

// A port of loopback that is this test's. Nothing listens there.
struct OwnPort {
  OwnPort() {
    sockaddr_in address{
        .sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}, .sin_zero = {}};
    socklen_t size = sizeof address;
    const int yes = 1;
    setsockopt(held.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    EXPECT_EQ(bind(held.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    getsockname(held.get(), reinterpret_cast<sockaddr*>(&address), &size);
    number = std::to_string(ntohs(address.sin_port));
  }

  base::Descriptor held{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  std::string number;
};

class Collector : public Adapters {
 protected:
  void SetUp() override {
    if (std::getenv("OPENTELEMETRY_PYTHON") == nullptr)
      GTEST_SKIP() << "missing package: opentelemetry-proto";
  }

  void listen(const Arguments& answers = {}) {
    collector_.emplace(
        start(join({std::getenv("OPENTELEMETRY_PYTHON"), source("collector.py")}, answers)));
    url_ = "http://127.0.0.1:" + collector_->read_line();
  }

  [[nodiscard]] Records requests() const {
    const std::string lines = collector_.value().out();
    const std::size_t start = lines.find('\n') + 1;
    return parse_records(lines.substr(start, lines.rfind('\n') + 1 - start));
  }

  // Of 63 spans and 21 logs.
  Outcome send_trace(const Environment& variables) {
    if (!exists(work_folder() / "trace")) {
      Child server = start_server({{"LOOKBACK_PROFILE", "-waits"}});
      ask(server, "slow");
      EXPECT_EQ(lookback({"snapshot", server.pid_text(), "-o", "trace"}).status, 0);
    }
    Environment all = with(variables);
    all.try_emplace("OTEL_EXPORTER_OTLP_ENDPOINT", url_);
    return lookback({"export", "trace", "--format", "otlp"}, all);
  }

  std::optional<Child> collector_;
  std::string url_;
};

TEST_F(Collector, BothEncodingsDecodeToWhatTheFileHas) {
  for (const std::string protocol : {"http/protobuf", "http/json"}) {
    listen();
    const Outcome outcome =
        send_trace({{"OTEL_EXPORTER_OTLP_PROTOCOL", protocol},
                    {"OTEL_EXPORTER_OTLP_TRACES_COMPRESSION", "gzip"},
                    {"OTEL_EXPORTER_OTLP_ENDPOINT", url_ + "/base/v1/traces/"},
                    {"OTEL_EXPORTER_OTLP_LOGS_ENDPOINT", url_ + "/own/logs"},
                    {"OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Basic%20a2V5=="}});
    EXPECT_EQ(outcome.err, "lookback: sent 63 spans and 21 log records\n");
    EXPECT_THAT(column(requests(), "/path"), UnorderedElementsAre("/base/v1/traces", "/own/logs"));
    EXPECT_THAT(column(requests(), "/headers/content-encoding"),
                UnorderedElementsAre("gzip", nullptr));
    EXPECT_EQ(requests().at(0).at("headers").at("authorization"), "Basic a2V5==");
    const Telemetry received(requests());
    const Telemetry written(
        parse_records(lookback({"export", "trace", "--format", "otlp", "-o", "-"}).out));
    EXPECT_EQ(received.spans, written.spans);
    EXPECT_EQ(received.logs, written.logs);
  }
}

TEST_F(Collector, WhatMayPassIsTriedAgainWhenTheCollectorSays) {
  listen({"503", "cut", "429"});
  const Outcome outcome =
      send_trace({{"OTEL_LOGS_EXPORTER", "none"}, {"OTEL_EXPORTER_OTLP_TIMEOUT", "100000"}});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("sent 63 spans"));
  EXPECT_THAT(column(requests(), "/answer"), ElementsAre("503", "cut", "429", "200"));

  listen({"429"});
  EXPECT_EQ(send_trace({{"OTEL_LOGS_EXPORTER", "none"}}).status, 0);
  EXPECT_GE(requests().at(1).at("at").get<double>() - requests().at(0).at("at").get<double>(), 1);
}

TEST_F(Collector, WhatIsRejectedIsCountedAndNeverSentAgain) {
  const Environment in_three{{"OTEL_LOGS_EXPORTER", "none"},
                             {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "21"}};
  listen({"400", "partial", "html"});
  const Outcome outcome = send_trace(in_three);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(requests().size(), 3);
  for (const char* part :
       {"status 400: bad span", "rejected some spans: too old\\x1b[2J", "Is it a collector?",
        "sent 40 spans and 0 log records; 23 spans and 0 log records were not"})
    EXPECT_THAT(outcome.err, HasSubstr(part));

  listen({"partial"});
  EXPECT_THAT(
      send_trace({{"OTEL_LOGS_EXPORTER", "none"}, {"OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"}})
          .err,
      HasSubstr("sent 61 spans"));
}

TEST_F(Collector, ADeadOneEndsAnExportAndShowsNoPassword) {
  const OwnPort dead;
  url_ = "http://user:secret@127.0.0.1:" + dead.number;
  const Outcome outcome =
      send_trace({{"OTEL_EXPORTER_OTLP_TIMEOUT", "100"}, {"OTEL_BSP_MAX_EXPORT_BATCH_SIZE", "1"}});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err,
              HasSubstr("can't send to http://127.0.0.1:" + dead.number + "/v1/traces"));
  EXPECT_THAT(outcome.err, HasSubstr("63 spans and 21 log records were not delivered"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("secret")));
}

TEST_F(Collector, TailSendsTheTreesOfSlowSpansAndOfACrash) {
  listen({"503"});
  Child server = start_server();
  Child tail = start_lookback(
      {"tail", server.pid_text(), "--format", "otlp", "-o", url_, "--filter", "duration > 70ms"},
      with({{"OTEL_LOGS_EXPORTER", "none"}}));
  ask(server, "traced");
  const auto accepted = [&] {
    Records all = requests();
    std::erase_if(all, [](const Json& request) { return request.at("answer") != "200"; });
    return Telemetry(all).spans;
  };
  ASSERT_TRUE(wait_until([&] { return named(accepted(), "request").size() >= 2; }));
  server.write_line("crash");
  EXPECT_EQ(server.wait().signal, SIGSEGV);
  const Outcome outcome = tail.wait();
  EXPECT_EQ(outcome.status, 0) << outcome;

  // A loaded machine can make any other request slow too.
  Records spans = accepted();
  const Json crashed = spans.back().at("traceId");
  const std::string traced = "4bf92f3577b34da6a3ce929d0e0e4736";
  std::erase_if(spans, [&](const Json& span) {
    return span.at("traceId") != traced && span.at("traceId") != crashed;
  });
  const Records served = named(spans, "request");
  ASSERT_THAT(column(served, "/attributes/how"), ElementsAre("quick", "slow", "crash"));
  EXPECT_EQ(named(spans, "parse").size(), 3);
  EXPECT_LT(accepted().size(), 30);
  EXPECT_EQ(served[1].at("parentSpanId"), "00f067aa0ba902b7");
  EXPECT_THAT(served[1].at("attributes").value("lookback.verdict", ""),
              ContainsRegex("waited .* in usleep.*flush_ledger"));
  EXPECT_THAT(served[2].at("status").value("message", ""), HasSubstr("crashed with SIGSEGV"));
}

using TailSampling = Adapters;

TEST_F(TailSampling, ProgramGoesOnWhileTheCollectorIsDead) {
  const OwnPort dead;
  Child server = start_server();
  Child tail = start_lookback(
      {"tail", server.pid_text(), "--format", "otlp", "-o", "http://127.0.0.1:" + dead.number},
      with({{"OTEL_EXPORTER_OTLP_TIMEOUT", "100"}}));
  ASSERT_TRUE(wait_until([&] { return tail.err().find("Trying again") != std::string::npos; }));
  tail.stop();
  ask(server, "flood");
  EXPECT_EQ(server.finish().status, 0);
  tail.signal(SIGCONT);
  const Outcome outcome = tail.wait();
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("sent 0 spans and 0 log records; "));
}

TEST_F(TailSampling, ATreeThatOutgrowsTheMemoryIsSaidToBeCut) {
  Child server = start_server({{"LOOKBACK_SIZE", "64M"}});
  ask(server, "flood");
  (void)server.kill();
  write_file(work_folder() / "out", "{}\n");
  const Outcome outcome =
      lookback({"tail", server.pid_text(), "--format", "otlp", "-o", "out", "--events", "flood"},
               {{"OTEL_LOGS_EXPORTER", "none"}});
  EXPECT_THAT(outcome.err, HasSubstr("the early part of 1 tree was dropped"));
  const std::vector<std::string> lines = lines_of(read_file(work_folder() / "out"));
  EXPECT_EQ(lines.front(), "{}");
  EXPECT_EQ(Telemetry(parse_records(lines.back() + "\n"))
                .spans.back()
                .at("attributes")
                .at("lookback.tree_is_cut"),
            true);
}

// otel-tui is the OpenTelemetry Collector's own receiver, with a screen.
using OtherReceiver = InTerminal;

TEST_F(OtherReceiver, ShowsTheSpansThatItWasSent) {
  if (!has("otel-tui")) GTEST_SKIP() << "missing package: otel-tui";
  const OwnPort http;
  const OwnPort grpc;
  open_terminal("otel-tui --disable-internal-metrics --host 127.0.0.1 --http " + http.number +
                    " --grpc " + grpc.number,
                200, 50);
  Child server = start_server();
  ask(server, "traced");
  const Outcome outcome =
      lookback({"export", server.pid_text(), "--format", "otlp", "-o",
                "http://127.0.0.1:" + http.number, "--filter", "how == \"slow\""},
               with({{"OTEL_SERVICE_NAME", "till"}, {"OTEL_EXPORTER_OTLP_TIMEOUT", "100000"}}));
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("sent 7 spans and 2 log records\n"));
  expect_screen(::testing::AllOf(HasSubstr("till"), HasSubstr("4bf92f3577b34da6a3ce929d0e0e4736")));
}

}  // namespace
}  // namespace lookback::testing
