// Which parts are on: by the library, the variable, the option and the command.
#include "why/fixture.hpp"

namespace lookback::testing {
namespace {

class Parts : public Why {
 protected:
  [[nodiscard]] Json parts_of(const Child& child) const {
    return process_in(child.pid_text()).at("parts");
  }

  [[nodiscard]] std::string verdict_on(const Child& child, int id) const {
    return json_of(
               {"explain", child.pid_text(), "request", "--filter", "id == " + std::to_string(id)})
        .at("verdict");
  }

  static void serve_another(Child& child) {
    child.write_line("");
    EXPECT_EQ(child.read_line(), "ready");
  }
};

TEST_F(Parts, FollowTheVariableAndTheOption) {
  EXPECT_EQ(parts_of(start_service("on_demand")),
            parse_json(R"(["usage", "waits", "samples", "crash", "outliers"])"));
  EXPECT_EQ(parts_of(start_service("on_demand", {{"LOOKBACK_PROFILE", " -Samples , -crash,"}})),
            parse_json(R"(["usage", "waits", "outliers"])"));
  EXPECT_EQ(parts_of(start_service("own_options")),
            parse_json(R"(["usage", "waits", "outliers"])"));
  const Child off = start_service("on_demand", {{"LOOKBACK_PROFILE", "off"}});
  EXPECT_EQ(print(off.pid_text()).size(), 2U);
  const Child patient = start_service("on_demand", {{"LOOKBACK_PROFILE", "threshold=4s"}});
  EXPECT_THAT(
      print(patient.pid_text(), {"--events", "lookback.wait", "--filter", "call == \"usleep\""}),
      IsEmpty());
}

TEST_F(Parts, AreSwitchedWhileTheProgramRuns) {
  Child service = start_service("on_demand");
  EXPECT_THAT(lookback({"disable", service.pid_text(), "waits,samples"}).err,
              HasSubstr("profiling: usage, crash, outliers"));
  serve_another(service);
  ASSERT_EQ(lookback({"enable", service.pid_text(), "lookback.wait"}).status, 0);
  serve_another(service);
  EXPECT_THAT(verdict_on(service, 1), Not(HasSubstr("usleep")));
  EXPECT_THAT(text_of({"explain", service.pid_text(), "request", "--filter", "id == 2"}),
              ContainsRegex("usleep .* nap"));
}

TEST_F(Parts, TheRecordingLibraryAloneHasOnlyUsageAndOnlyWhenAsked) {
  if (!std::filesystem::exists(program("service_plain"))) GTEST_SKIP() << "it would be sanitized";
  Child service = start({program("service_plain"), "on_demand"});
  service.read_line();
  EXPECT_THAT(parts_of(service), IsEmpty());
  EXPECT_THAT(lookback({"enable", service.pid_text(), "waits"}).err,
              HasSubstr("start it with 'lookback run'"));
  ASSERT_EQ(lookback({"enable", service.pid_text(), "usage"}).status, 0);
  serve_another(service);
  EXPECT_THAT(verdict_on(service, 0), HasSubstr("whether it ran or waited is unknown"));
  EXPECT_THAT(verdict_on(service, 1),
              ContainsRegex("was asleep or blocked for|was pre-empted for"));
}

TEST_F(Parts, RunAddsEvidenceToTheBufferOfAProgramThatIsLinkedEitherWay) {
  if (!std::filesystem::exists(program("service_plain"))) GTEST_SKIP() << "it would be sanitized";
  for (const char* name : {"service_plain", "service_static"}) {
    Child service = start_lookback({"run", "--", program(name), "on_demand"});
    service.read_line();
    EXPECT_THAT(text_of({"explain", service.pid_text(), "request"}), ContainsRegex("usleep .* nap"))
        << name;
    EXPECT_EQ(buffer_files().size(), 1U);
    service.finish();
  }
}

}  // namespace
}  // namespace lookback::testing
