// Slow spans and errors outlive the ring.
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <random>

#include "why/fixture.hpp"

namespace lookback::testing {
namespace {

const Environment kSmallRing{{"LOOKBACK_SIZE", "64k"}};

using Outliers = Why;

TEST_F(Outliers, AreKeptWithErrorsAndLeftOutOfPercentiles) {
  Child service = start_service("outliers", kSmallRing);
  service.kill();
  const std::string pid = service.pid_text();
  EXPECT_THAT(text_of({"explain", pid, "request", "--filter", "id == 1"}),
              ContainsRegex("waited .* in usleep, called from nap"));
  EXPECT_GE(json_of({"explain", pid, "order"}).at("span").at("duration_ns"), 30'000'000);
  EXPECT_THAT(text_of({"summary", pid}), HasSubstr("disk 3 is full"));

  const Outcome stats =
      lookback({"stats", pid, "--json", "--events", "request", "--filter", "id == 1"});
  const Json request = parse_json(stats.out).at("spans").at(0);
  EXPECT_EQ(request.at("count"), 0);
  EXPECT_EQ(request.at("kept_outliers"), 1);
  EXPECT_GE(request.at("slowest").at(0).at("duration_ns"), 60'000'000);
  EXPECT_THAT(stats.err, HasSubstr("left out of the counts and percentiles"));
}

TEST_F(Outliers, AndOldEvidenceLeaveRatesAlone) {
  Child service = start_service("endless_span", kSmallRing);
  service.kill();
  const Records held = print(service.pid_text(), {"--events", "request"});
  const Json request =
      json_of({"stats", service.pid_text(), "--events", "request,migration,lookback.*"})
          .at("spans")
          .back();
  const auto last_loss = std::find_if(
      held.rbegin(), held.rend(), [](const Json& record) { return record.at("kind") == "lost"; });
  const auto length = held.back().at("time_ns").get<std::int64_t>() -
                      last_loss.base()->at("time_ns").get<std::int64_t>();
  const double rate = request.at("count").get<double>() * 1e9 / static_cast<double>(length);
  EXPECT_NEAR(request.at("per_second").get<double>(), rate, rate / 10);
}

TEST_F(Outliers, TakeNothingFromTheAccountOfRecords) {
  Child service = start_service("outliers", kSmallRing);
  service.kill();
  std::uint64_t accounted = 0;
  for (const Json& record : print(service.pid_text(), {"--channel", "default"}))
    accounted += record.at("kind") == "lost" ? record.at("count").get<std::uint64_t>() : 1;
  EXPECT_EQ(accounted, 2 * 200'001 + 3);
}

TEST_F(Outliers, ARecentOneGetsInAmongOlderAndSlowerOnes) {
  Child service = start_service("old_outliers", kSmallRing);
  for (const char* filter : {"id == 1", "id == 2"})
    EXPECT_EQ(lookback({"explain", service.pid_text(), "request", "--filter", filter}).status, 0)
        << filter;
}

TEST_F(Outliers, AreGoneAfterAClear) {
  Child service = start_service("outliers", kSmallRing);
  ASSERT_EQ(lookback({"clear", service.pid_text()}).status, 0);
  EXPECT_THAT(print(service.pid_text(), {"--events", "request,order,lookback.outlier"}),
              ::testing::Each(::testing::Truly(
                  [](const Json& record) { return record.at("kind") == "lost"; })));
}

// scripts/soak asks for more through SOAK_FAULTS and SOAK_SEED.
TEST_F(Outliers, SoakOfStopsAndKillsLeavesNoWrongRecord) {
  const auto asked_for = [](const char* variable, std::uint64_t usual) {
    const char* const text = std::getenv(variable);
    return text != nullptr ? std::stoull(text) : usual;
  };
  std::mt19937_64 random(asked_for("SOAK_SEED", 1));
  const auto check = [this](const std::string& pid) {
    for (const Json& record : print(pid, {"--events", "request,lookback.wait", "--filter",
                                          "naps > 0 && duration >= 0ns"})) {
      if (record.at("kind") == "begin") {
        EXPECT_EQ(record.at("fields").at("id"), 1);
        EXPECT_LE(record.at("fields").at("naps"), 3000);
      }
    }
    EXPECT_THAT(process_in(pid).at("deadlocks"), IsEmpty());
  };
  for (std::uint64_t faults = 0; faults < asked_for("SOAK_FAULTS", 12) && !HasFailure(); ++faults) {
    Child service = start_service(
        "turmoil",
        {{"LOOKBACK_SIZE", "64k"}, {"LOOKBACK_PROFILE", "threshold=100us,samples=1000"}});
    for (std::uint64_t stops = random() % 8; stops != 0; --stops, ++faults) {
      check(service.pid_text());
      service.stop();
      check(service.pid_text());
      service.signal(SIGCONT);
    }
    EXPECT_EQ(service.kill().signal, SIGKILL) << service.err();
    check(service.pid_text());
    ASSERT_EQ(lookback({"clean"}).status, 0);
  }
}

}  // namespace
}  // namespace lookback::testing
