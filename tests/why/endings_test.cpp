// How a process ended, as `ps`, `summary`, `record`, `watch` and traces tell it.
#include <csignal>

#include "why/fixture.hpp"

namespace lookback::testing {
namespace {

struct Crash {
  std::string scenario;
  int status;
  std::string signal;
  std::string function;
};

std::ostream& operator<<(std::ostream& stream, const Crash& crash) {
  return stream << crash.scenario;
}

class Death : public Why, public ::testing::WithParamInterface<Crash> {};

TEST_P(Death, HasItsSignalAndStackAndThenGoesOnAsBefore) {
  const Crash& crash = GetParam();
  Child service = start({program("service"), crash.scenario});
  const Outcome outcome = service.finish();
  EXPECT_EQ(outcome.status, crash.status);
  EXPECT_EQ(outcome.out, crash.scenario == "handler_raises" ? "handled\n" : "");
  const Json process = process_in(service.pid_text());
  EXPECT_EQ(process.at("ending"), "crashed");
  EXPECT_EQ(process.at("signal"), crash.signal);
  EXPECT_EQ(process.at("death").at("function"), crash.function);
  EXPECT_THAT(text_of({"ps"}), HasSubstr("crashed with " + crash.signal));
}

INSTANTIATE_TEST_SUITE_P(
    By, Death,
    ::testing::Values(Crash{"segfault", 128 + SIGSEGV, "SIGSEGV", "parse_header"},
                      Crash{"overflow", 128 + SIGSEGV, "SIGSEGV", "descend"},
                      Crash{"abort", 128 + SIGABRT, "SIGABRT", "give_up"},
                      Crash{"wild_call", 128 + SIGSEGV, "SIGSEGV", "call_back"},
                      Crash{"handler_raises", 128 + SIGSEGV, "SIGSEGV", "parse_header"},
                      Crash{"handler_exits", 9, "SIGSEGV", "parse_header"}),
    ::testing::PrintToStringParamName());

using Endings = Why;

TEST_F(Endings, JumpOutOfACallEndsItsWait) {
  const Child service = start_service("jumps_out_of_sleep", {{"LOOKBACK_PROFILE", "-samples"}});
  EXPECT_TRUE(process_in(service.pid_text()).at("threads").at(0).at("wait").is_null());
}

// A record that starts a new segment of the clock withdraws the ending that the header notes.
TEST_F(Endings, CrashAfterALongSilenceIsStillACrash) {
  Child service =
      start({program("service"), "segfault_after_silence"}, {{"LOOKBACK_PROFILE", "-waits"}});
  EXPECT_EQ(service.finish().signal, SIGSEGV);
  EXPECT_THAT(text_of({"ps"}), HasSubstr("crashed with SIGSEGV"));
}

TEST_F(Endings, AnExitAndAKillAreToldApart) {
  Child exiting = start({program("service"), "exit"});
  exiting.finish();
  EXPECT_THAT(text_of({"summary", exiting.pid_text()}), HasSubstr("exited with status 3."));
  Child killed = start_service("on_demand");
  EXPECT_THAT(text_of({"summary", killed.pid_text()}), HasSubstr(") is running."));
  killed.kill();
  EXPECT_THAT(text_of({"summary", killed.pid_text()}),
              HasSubstr("ended without calling exit: it was killed, or"));
}

TEST_F(Endings, ARecordingSaysWhichSignalItWas) {
  const Outcome crashed =
      lookback({"record", "-o", "crashed", "--", program("service"), "segfault"});
  EXPECT_THAT(crashed.err, ContainsRegex("ended +why_service \\([0-9]+\\) crashed with SIGSEGV"));
  EXPECT_THAT(text_of({"summary", "crashed"}),
              HasSubstr("crashed with SIGSEGV at address 0x18 in parse_header"));

  const Outcome killed = lookback(
      {"record", "-o", "killed", "--", command_path(), "run", "--", "sh", "-c", "kill -KILL $$"});
  EXPECT_THAT(killed.err, HasSubstr("killed by SIGKILL"));
  EXPECT_THAT(text_of({"summary", "killed"}), HasSubstr("was killed by SIGKILL"));
}

TEST_F(Endings, ForWatchACrashIsAnIncident) {
  Child service = start_service("segfault_later");
  Child watcher = start_lookback({"watch", service.pid_text(), "-o", "incidents", "--events",
                                  "request", "--filter", "duration > 100s", "--before", "100s"});
  ASSERT_TRUE(wait_until([&] { return watcher.err().find("watching") != std::string::npos; }));
  service.finish();
  EXPECT_THAT(watcher.wait().err, HasSubstr("1 incident saved"));
  EXPECT_THAT(text_of({"summary", "incidents/incident-0001"}),
              HasSubstr("crashed with SIGSEGV at address 0x18 in parse_header"));
  EXPECT_THAT(text_of({"print", "incidents/incident-0001"}), HasSubstr("request"));
}

}  // namespace
}  // namespace lookback::testing
