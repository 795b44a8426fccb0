// Spans of a process that is still running.
#include <chrono>

#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

using LiveSpans = Live;

TEST_F(LiveSpans, ThatAreOpenLastUntilNowOrUntilTheirRecordingEnded) {
  launch();
  const auto before = std::chrono::steady_clock::now();
  tell("begin 1");
  const auto open_for = [this](const std::string& source) -> std::int64_t {
    return parse_json(lookback({"explain", source, "order", "--open", "--json"}).out)
        .at("span")
        .at("duration_ns");
  };
  std::int64_t live = 0;
  ASSERT_TRUE(wait_until([&] { return (live = open_for(pid())) > 50'000'000; }));
  control("snapshot", {"-o", "saved"});
  ASSERT_EQ(lookback({"record", "--pid", pid(), "-o", "recorded", "--duration", "1ms"}).status, 0);
  const std::int64_t at_most =
      std::chrono::nanoseconds(std::chrono::steady_clock::now() - before).count();
  EXPECT_GT(open_for("saved"), live);
  EXPECT_GT(open_for("recorded"), open_for("saved"));
  EXPECT_LT(open_for("recorded"), at_most + at_most / 100);
}

TEST_F(LiveSpans, AreJudgedWholeByAFilterOnTheirDuration) {
  launch();
  tell("begin 2");
  const Arguments filter{"--filter", "customer == \"birch\" && duration > 1ns"};
  Child tail = start_lookback(join({"tail", pid(), "--json"}, filter));
  Child watch = start_until(
      join({"watch", pid(), "-o", "caught", "--count", "1", "--after", "1ms"}, filter), "watching");
  for (const char* order : {"begin 3", "end 3", "end 2"}) tell(order);
  EXPECT_EQ(parse_json(tail.read_line()).at("id"), "2");
  EXPECT_EQ(watch.read_line(), "caught/incident-0001");
}

}  // namespace
}  // namespace lookback::testing
