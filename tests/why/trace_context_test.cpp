// W3C trace context, and contexts that are stored only when they change.
#include <set>

#include "fixture.hpp"

namespace lookback::testing {
namespace {

using TraceContext = Why;
using ::testing::MatchesRegex;

constexpr const char* kId = "4bf92f3577b34da6a3ce929d0e0e4736";
constexpr const char* kForm = "00-[0-9a-f]{32}-[0-9a-f]{16}-0[01]";

std::string header(const std::string& version, const std::string& id, const std::string& rest) {
  return version + '-' + id + '-' + rest;
}

TEST_F(TraceContext, SoundHeaderIsContinuedWithAnotherParent) {
  const Arguments headers{header("00", kId, "00f067aa0ba902b7-01"),
                          " \t" + header("00", kId, "00f067aa0ba902b7-01\r\n"),
                          header("cc", kId, "00f067aa0ba902b7-01-later"),
                          header("00", kId, "00f067aa0ba902b7-00")};
  Child child = start(join({program("traces")}, headers));
  const Arguments sent = lines_of(child.wait().out);
  for (std::size_t at = 0; at < headers.size(); ++at) {
    EXPECT_THAT(sent.at(at),
                MatchesRegex(header("00", kId, "[0-9a-f]{16}-") + (at == 3 ? "00" : "01")));
    EXPECT_THAT(sent.at(at), Not(HasSubstr("00f067aa0ba902b7")));
  }
  const Records selected =
      print(child.pid_text(), {"--filter", std::string("trace_id == \"") + kId + '"'});
  EXPECT_EQ(column(named(selected, "inside"), "/fields/n"), parse_json("[1,2,3,4]"));
  EXPECT_THAT(named(selected, "outside"), IsEmpty());
  EXPECT_EQ(named(selected, "request.resume").size(), 8);
}

TEST_F(TraceContext, MalformedHeaderStartsANewTrace) {
  const Arguments headers{"",
                          "nonsense",
                          header("ff", kId, "00f067aa0ba902b7-01"),
                          header("00", kId, "0000000000000000-01"),
                          header("00", std::string(32, '0'), "00f067aa0ba902b7-01"),
                          header("00", kId, "00F067AA0BA902B7-01"),
                          header("00", kId, "00f067aa0ba902b7-01-later"),
                          header("00", kId, "00f067aa0ba902b7-1")};
  std::set<std::string> ids{kId, std::string(32, '0')};
  const Arguments sent = lines_of(run(join({program("traces")}, headers)).out);
  ASSERT_EQ(sent.size(), headers.size() + 1);
  for (const std::string& each : sent) {
    EXPECT_THAT(each, MatchesRegex(kForm));
    EXPECT_TRUE(ids.insert(each.substr(3, 32)).second) << each;
  }
}

// With the contexts on each event, this ring would hold a seventh as many.
TEST_F(TraceContext, ContextsAreStoredOnceAndSurviveTheWrapOfTheRing) {
  Child child = start({program("traces")}, {{"LOOKBACK_SIZE", "256K"}});
  child.wait();
  const Records records = print(child.pid_text());
  const Records steps = named(records, "step");
  EXPECT_GT(steps.size(), 15'000);
  EXPECT_LT(steps.size(), 50'000);
  for (const Json& step : steps)
    ASSERT_EQ(step.at("context").at("round"), step.at("fields").at("of"));
  EXPECT_THAT(named(records, "between"), Not(IsEmpty()));
  for (const Json& event : named(records, "between")) EXPECT_FALSE(event.contains("context"));
}

TEST_F(TraceContext, TaskThatAnotherThreadDestroysLeavesNoContextBehind) {
  const Child service = start_service("task_destroyed_elsewhere", {{"LOOKBACK_PROFILE", "off"}});
  const Records records = print(service.pid_text());
  EXPECT_EQ(named(records, "before").at(9).at("context").at("request"), 7);
  EXPECT_FALSE(only(records, "after").contains("context"));
}

TEST_F(TraceContext, RecorderSeesTheSameContexts) {
  lookback({"record", "-o", "trace", "--mode", "block", "--", program("traces")});
  const Records steps = named(print("trace"), "step");
  EXPECT_EQ(steps.size(), 50'000);
  for (const Json& step : steps)
    ASSERT_EQ(step.at("context").at("round"), step.at("fields").at("of"));
}

}  // namespace
}  // namespace lookback::testing
