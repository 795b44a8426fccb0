// Options, variables, channels and contexts.
#include <cerrno>

#include "e2e/fixture.hpp"

namespace lookback::testing {
namespace {

namespace fs = std::filesystem;

using Variables = Scenarios;

TEST_F(Variables, EnableSwitchesSitesAndTheLastMatchWins) {
  const auto names = [this](const std::string& globs) {
    return names_of(recover(program({"levels"}), {{"LOOKBACK_ENABLE", globs}}).records);
  };
  EXPECT_THAT(names(""), ElementsAre("db.query", "db.plan", "net.read", "log.warn", "log.warn"));
  EXPECT_THAT(names("-*,db.*,-db.plan"), ElementsAre("db.query", "db.row"));
  EXPECT_THAT(names(" -* , db.row, net.* ,"), ElementsAre("db.row", "net.read"));
}

TEST_F(Variables, EnableSwitchesOneLogLineByItsPlace) {
  const Json first = named(recover(program({"levels"})).records, "log.warn").at(0);
  const Run run =
      recover(program({"levels"}), {{"LOOKBACK_ENABLE", "-settings.cpp:" + first["line"].dump()}});
  EXPECT_EQ(column(named(run.records, "log.warn"), "/message"), Json::array({"second"}));
}

TEST_F(Variables, OffCreatesNothingAndEvaluatesNothing) {
  for (const char* const off : {"off", "OFF", " Off ", "0", "no", "false"}) {
    const Outcome outcome = run(program({"side_effects"}), {{"LOOKBACK", off},
                                                            {"LOOKBACK_ENABLE", "*"},
                                                            {"LOOKBACK_KEEP", "always"},
                                                            {"LOOKBACK_DIR", "folder"}});
    EXPECT_TRUE(is_quiet_success(outcome));
    EXPECT_EQ(outcome.out, "0\n");
    EXPECT_TRUE(fs::is_empty(work_folder())) << off;
  }
}

TEST_F(Variables, SizeIsTakenAsPeopleTypeIt) {
  const auto file_size = [this](const std::string& size) {
    remove_buffers();
    EXPECT_TRUE(is_quiet_success(
        run(program({"levels"}), {{"LOOKBACK_SIZE", size}, {"LOOKBACK_KEEP", "Always"}})));
    return fs::file_size(buffer_files().at(0));
  };
  const std::uintmax_t one_mebibyte = file_size("1048576");
  EXPECT_NE(one_mebibyte, file_size(""));
  for (const char* const size : {"1M", "1m", "1 MiB", "1MB", "1024k", " 1mib "}) {
    EXPECT_EQ(file_size(size), one_mebibyte) << size;
  }
}

TEST_F(Variables, EachMistakeIsNamedInOneLineAndRecordingGoesOn) {
  const Environment mistakes{{"LOOKBACK", "maybe"},
                             {"LOOKBACK_SIZE", "lots"},
                             {"LOOKBACK_KEEP", "forever"},
                             {"LOOKBACK_PANIC", "many"},
                             {"LOOKBACK_CONTEXT", "colour"},
                             {"LOOKBACK_CLOCK", "sundial"},
                             {"LOOKBACK_CHANNELS", "no name"},
                             {"LOOKBACK_PREFAULT", "perhaps"}};
  for (const auto& [name, value] : mistakes) {
    Child child = start(program({"ends", "_exit"}), {{name, value}});
    EXPECT_TRUE(is_refusal(child.finish(), 0, {name, value}));
    EXPECT_THAT(names_of(print(child.pid_text())), Contains("last"));
  }
}

TEST_F(Variables, DirIsMadePrivateWhateverTheUmask) {
  for (const std::string mask : {"000", "777"}) {
    const fs::path folder = work_folder() / mask / "buffers";
    ASSERT_TRUE(is_quiet_success(
        run(join({"sh", "-c", "umask " + mask + R"( && exec "$@")", "sh"}, program({"levels"})),
            {{"LOOKBACK_DIR", mask + "/buffers/"}, {"LOOKBACK_KEEP", "always"}})));
    EXPECT_EQ(fs::status(folder).permissions(), fs::perms::owner_all);
    EXPECT_EQ(fs::directory_iterator(folder)->status().permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST_F(Variables, DirNoneMakesNoFileButCanStillBeSaved) {
  const Outcome outcome = run(program({"snapshot_to", "saved.buf"}),
                              {{"LOOKBACK_DIR", "None"}, {"LOOKBACK_KEEP", "always"}});
  EXPECT_TRUE(is_quiet_success(outcome));
  EXPECT_EQ(std::distance(fs::directory_iterator(work_folder()), {}), 1);
  EXPECT_THAT(names_of(print("saved.buf")), ElementsAre("before"));
}

TEST_F(Variables, KeepDecidesWhichEndsLeaveTheBuffer) {
  const auto ends_that_keep = [this](const std::string& keep) {
    std::vector<std::string> ends;
    for (const char* const end : {"exit", "failure", "SIGKILL", "abort_at_exit"}) {
      remove_buffers();
      run(program({"ends", end}), {{"LOOKBACK_KEEP", keep}});
      if (!buffer_files().empty()) ends.emplace_back(end);
    }
    return ends;
  };
  EXPECT_THAT(ends_that_keep("CRASH"), ElementsAre("SIGKILL", "abort_at_exit"));
  EXPECT_THAT(ends_that_keep("failure"), ElementsAre("failure", "SIGKILL", "abort_at_exit"));
  EXPECT_EQ(ends_that_keep(""), ends_that_keep("failure"));
  EXPECT_THAT(ends_that_keep("always"), SizeIs(4));
}

TEST_F(Variables, PrefaultTakesTheMemoryAtOnce) {
  recover(program({"levels"}));
  EXPECT_LT(bytes_held(buffer_files().at(0)), 512U << 10);
  remove_buffers();
  recover(program({"levels"}), {{"LOOKBACK_PREFAULT", "on"}});
  EXPECT_GE(bytes_held(buffer_files().at(0)), 8U << 20);
}

using Start = Scenarios;

TEST_F(Start, TakesOptionsThatTheEnvironmentOverrides) {
  Child plain = start(program({"with_options", buffer_folder()}), {{"LOOKBACK_DIR", ""}});
  EXPECT_EQ(plain.finish().out, "0\n");
  EXPECT_THAT(names_of(print(plain.pid_text())), ElementsAre("db.row"));

  const Run overridden =
      recover(program({"with_options", "unused"}), {{"LOOKBACK_ENABLE", "-db.*,net.*"}});
  EXPECT_THAT(names_of(overridden.records), ElementsAre("net.read"));
  EXPECT_FALSE(fs::exists(work_folder() / "unused"));
}

TEST_F(Start, RefusesMistakesAndASecondCall) {
  const Run run = recover(program({"start_mistakes"}));
  EXPECT_THAT(lines_of(run.outcome.err), ElementsAre(HasSubstr("colour"), HasSubstr("no spaces")));
  EXPECT_THAT(run.records, SizeIs(6));
}

using Snapshot = Scenarios;

TEST_F(Snapshot, SavesTheHistorySoFarForItsOwnerAlone) {
  write_file(work_folder() / "saved.buf", "an earlier one");
  EXPECT_EQ(run(program({"snapshot_to", "saved.buf"})).out, "0\n");
  EXPECT_EQ(fields(print("saved.buf"), "text"), Json::array({"saved"}));
  EXPECT_EQ(fs::status(work_folder() / "saved.buf").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
}

TEST_F(Snapshot, ReturnsTheCauseOfAFailure) {
  const auto error_of = [this](const std::string& path, const Environment& environment = {}) {
    return std::stoi(run(program({"snapshot_to", path}), environment).out);
  };
  EXPECT_EQ(error_of("no/such/folder"), ENOENT);
  EXPECT_EQ(error_of("."), EISDIR);
  EXPECT_EQ(error_of(""), EINVAL);
  EXPECT_EQ(error_of("saved.buf", {{"LOOKBACK", "off"}}), ENODATA);
  EXPECT_TRUE(fs::is_empty(work_folder()));
}

using Sites = Scenarios;

TEST_F(Sites, DisabledOnesEvaluateNoArgumentEvenTheFirstTime) {
  EXPECT_EQ(run(program({"side_effects"})).out, "0\n");
}

TEST_F(Sites, EnabledOnesEvaluateEachArgumentOnce) {
  EXPECT_EQ(run(program({"side_effects"}), {{"LOOKBACK_ENABLE", "*"}}).out, "14\n");
}

TEST_F(Sites, KeepErrnoWhateverGoesWrong) {
  for (const Environment& environment :
       {Environment{}, Environment{{"LOOKBACK_DIR", "/proc/none"}},
        Environment{{"LOOKBACK_SIZE", "?"}, {"LOOKBACK_PANIC", "5"}},
        Environment{{"LOOKBACK_CONTEXT", "cpu,thread,errno,caller,stack,cpu_time"},
                    {"LOOKBACK_CHANNELS", "default: size=16k mode=discard lanes=cpu"}}}) {
    const Outcome outcome = run(program({"keeps_errno"}), environment);
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
}

class Channels : public Scenarios {
 protected:
  static void expect_audit_channel(const Records& records) {
    const Json login = only(records, "audit.login");
    EXPECT_EQ(login["channel"], "audit");
    EXPECT_EQ(login["fields"]["user"], "a rather");
    EXPECT_TRUE(login["context"].contains("errno"));
    const Json tick = named(records, "tick").at(0);
    EXPECT_FALSE(tick.contains("channel") || tick.contains("context"));
    EXPECT_EQ(Totals(records).written(), 20'002U);
  }

  static constexpr const char* kText =
      "audit: events=audit.* size=16k context=errno max-field=8; default: size=64 KiB";
};

TEST_F(Channels, FromStartKeepARareEventThroughAFlood) {
  const Records records = recover(program({"audited_by_options"})).records;
  expect_audit_channel(records);
  EXPECT_GT(Totals(records).lost_to("overwritten"), 15'000U);
}

TEST_F(Channels, FromTheEnvironmentKeepARareEventThroughAFlood) {
  const Records records = recover(program({"audited"}), {{"LOOKBACK_CHANNELS", kText}}).records;
  expect_audit_channel(records);
  EXPECT_GT(Totals(records).lost_to("overwritten"), 15'000U);
}

TEST_F(Channels, FromRecordAreInTheTrace) {
  expect_audit_channel(record(program({"audited"}), {"--channels", kText}).records);
  EXPECT_THAT(names_of(print("trace", {"--channel", "audit"})),
              ElementsAre("audit.login", "audit.logout"));
}

TEST_F(Channels, DiscardKeepsTheOldestAndOverwriteTheNewest) {
  const auto audit_events = [this](const std::string& mode) {
    const Records records =
        recover(program({"audited"}), {{"LOOKBACK_CHANNELS", "default: size=64k mode=" + mode}})
            .records;
    return std::pair(named(records, "audit.login").size(), named(records, "audit.logout").size());
  };
  EXPECT_THAT(audit_events("discard"), ::testing::Pair(1, 0));
  EXPECT_THAT(audit_events("overwrite"), ::testing::Pair(0, 1));
  EXPECT_THAT(audit_events("block"), ::testing::Pair(0, 1)) << "there is nobody to wait for";
}

using Contexts = Scenarios;

TEST_F(Contexts, BuiltInOnesDescribeTheCallSite) {
  const Records records = record(program({"built_in_contexts"}),
                                 {"--context", "cpu,thread,errno,caller,stack,cpu_time"})
                              .records;
  Json event = only(records, "here");
  Json& context = event["context"];
  EXPECT_EQ(context["cpu"], event["fields"]["own_cpu"]);
  EXPECT_EQ(context["thread"], "worker");
  EXPECT_EQ(context["errno"], ENOTTY);
  EXPECT_GT(context["cpu_time"], 0);
  EXPECT_EQ(context["stack"][0], context["caller"]);
  EXPECT_EQ(context["stack"][1], event["fields"]["returns_to"]);
  const Outcome other = babeltrace();
  EXPECT_EQ(other.err, "");
  EXPECT_THAT(other.out, HasSubstr("errno = " + std::to_string(ENOTTY)));
}

TEST_F(Contexts, GoOnlyToTheChosenEvents) {
  const Records records =
      recover(program({"built_in_contexts"}), {{"LOOKBACK_CONTEXT", "Thread, errno=here"}}).records;
  EXPECT_THAT(only(records, "here")["context"], SizeIs(2));
  EXPECT_EQ(only(records, "elsewhere")["context"], parse_json(R"({"thread": "worker"})"));
}

TEST_F(Contexts, ScopedOnesNestShadowAndStayOnTheirThread) {
  EXPECT_EQ(column(record(program({"scoped_contexts"})).records, "/context"), parse_json(R"([
      null, {"tenant": "a temporary, which is copied"}, {"tenant": "inner", "request": 7}, null,
      {"tenant": "a temporary, which is copied"}, {"depth": 16, "contexts_left_out": 4}, null])"));
  EXPECT_THAT(babeltrace().out, HasSubstr(R"({ tenant = "inner", request = 7 })"));
}

TEST_F(Contexts, CallbacksRunOnceAnEventAndMayRecord) {
  constexpr std::size_t kCount = 1100;
  const Records records =
      record(program({"callback_contexts", std::to_string(kCount)}), {"--size", "64k"}).records;
  EXPECT_THAT(named(records, "in_callback"), SizeIs(kCount + 1));
  const Records work = named(records, "work");
  ASSERT_THAT(work, SizeIs(kCount));
  for (std::size_t n = 0; n < kCount; ++n) {
    ASSERT_EQ(work[n].at("context").at("call"), n);
    ASSERT_EQ(work[n]["context"].at("growing"),
              std::string(std::min<std::size_t>(n + 1, 1024), 'g'));
    ASSERT_EQ(work[n].contains("truncated"), n + 1 > 1024);
  }
  EXPECT_FALSE(only(records, "rest")["context"].contains("growing"));
}

}  // namespace
}  // namespace lookback::testing
