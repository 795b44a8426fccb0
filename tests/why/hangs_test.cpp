// Waits that have not ended are visible from outside.
#include "why/fixture.hpp"

namespace lookback::testing {
namespace {

using Hang = Why;

TEST_F(Hang, ADeadlockIsFoundWhileItLastsAfterAKillAndInTraces) {
  Child service = start_service("deadlock");
  const std::string pid = service.pid_text();
  ASSERT_TRUE(wait_until([&] { return !process_in(pid).at("deadlocks").empty(); }));
  const auto expect_deadlock = [this](const std::string& source) {
    const std::string text = text_of({"summary", source});
    EXPECT_THAT(text, ContainsRegex("teller .* waits for mutex audit_mutex, called from transfer; "
                                    "auditor .* took it in audit"));
    EXPECT_THAT(text, ContainsRegex("auditor .* waits for mutex accounts_mutex, called from audit; "
                                    "teller .* took it in transfer"));
    EXPECT_THAT(text, HasSubstr("in transfer amount=5, since"));
    EXPECT_EQ(process_in(source).at("deadlocks").size(), 1U);
  };
  expect_deadlock(pid);
  EXPECT_EQ(json_of({"explain", pid, "transfer", "--open"}).at("deadlock"), true);
  ASSERT_EQ(lookback({"record", "-o", "recorded", "--pid", pid, "--duration", "1ms"}).status, 0);
  expect_deadlock("recorded");
  service.kill();
  expect_deadlock(pid);
  ASSERT_EQ(lookback({"snapshot", pid, "-o", "saved"}).status, 0);
  expect_deadlock("saved");
}

TEST_F(Hang, AWaitForAPeerHasItsStackAndThePeersAddress) {
  Child service = start({program("service"), "silent_peer"});
  const std::string peer = service.read_line();
  Json thread;
  ASSERT_TRUE(wait_until([&] {
    thread = process_in(service.pid_text()).at("threads").at(0);
    return !thread.at("wait").is_null() && thread.at("wait").at("call") == "recv";
  }));
  EXPECT_EQ(thread.at("wait").at("object"), peer);
  EXPECT_THAT(thread.at("wait").at("stack"), ::testing::IsSupersetOf({"ask_backend", "main"}));
  EXPECT_EQ(thread.at("open_spans").at(0).at("name"), "request");
  EXPECT_THAT(text_of({"explain", service.pid_text(), "request", "--open"}),
              HasSubstr("in recv(" + peer + "), called from ask_backend"));
  service.kill();
  EXPECT_THAT(text_of({"summary", service.pid_text()}),
              ContainsRegex("waiting in recv\\(descriptor [0-9]+\\), called from ask_backend"));
}

TEST_F(Hang, ASpanStaysOpenAfterItsThreadHasOverwrittenItsBegin) {
  Child service = start_service("endless_span", {{"LOOKBACK_SIZE", "64k"}});
  service.kill();
  const Json spans = process_in(service.pid_text()).at("threads").at(0).at("open_spans");
  ASSERT_EQ(spans.size(), 1U) << spans;
  EXPECT_EQ(spans.at(0).at("name"), "migration");
  EXPECT_EQ(spans.at(0).at("end_may_be_lost"), false);
}

}  // namespace
}  // namespace lookback::testing
