// The plain functions for spans, the sinks for loggers, and the packages for Python and Rust.
#include <csignal>

#include "adapters/fixture.hpp"

namespace lookback::testing {
namespace {

class Languages : public Adapters {
 protected:
  // Runs a program to its end, and leaves its pid in `pid_`.
  Outcome record(const Arguments& command, Environment environment = {}) {
    environment["LOOKBACK_KEEP"] = "always";
    Child child = start(command, environment);
    pid_ = child.pid_text();
    return child.finish();
  }

  // The rows of its result, in CSV.
  [[nodiscard]] std::vector<std::string> rows_of(const std::string& query) const {
    const Outcome outcome = lookback({"sql", pid_, "--csv", query});
    EXPECT_EQ(outcome.status, 0) << outcome;
    std::vector<std::string> lines = lines_of(outcome.out);
    if (!lines.empty()) lines.erase(lines.begin());
    return lines;
  }

  // "child,parent" for each span.
  [[nodiscard]] std::vector<std::string> family() const {
    return rows_of(
        "SELECT c.name, p.name FROM spans c LEFT JOIN spans p ON c.parent_id = p.span_id "
        "WHERE c.duration_ns IS NOT NULL AND c.name NOT LIKE 'lookback.%' ORDER BY c.span_id");
  }

  [[nodiscard]] Records logs_at(const std::string& place) const {
    return print(pid_, {"--events", place});
  }
  [[nodiscard]] std::string verdict_on(const std::string& name) const {
    return parse_json(lookback({"explain", pid_, name, "--json"}).out).at("verdict");
  }

  std::string pid_;
};

using PlainSpans = Languages;

TEST_F(PlainSpans, NestWithThoseOfMacrosOnEveryPath) {
  for (const Environment& path : {Environment{},
                                  {{"LOOKBACK_PROFILE", "usage"}},
                                  {{"LOOKBACK_CHANNELS", "default:lanes=global"}}}) {
    ASSERT_EQ(record({program("spans")}, path).status, 0);
    EXPECT_THAT(family(), ElementsAre("outer,", "inner,outer", "outer,", "inner,outer", "outer,",
                                      "inner,outer"));
    EXPECT_THAT(rows_of("SELECT n, text IS NULL, text FROM spans WHERE name = 'outer'"),
                ElementsAre("0,0,abc", "1,0,abc", "2,1,"));
  }
}

class Loggers : public Languages {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(program("loggers")))
      GTEST_SKIP() << "missing package: libspdlog-dev, libgoogle-glog-dev";
  }
};

TEST_F(Loggers, SpdlogsMessagesSurviveAKillWithTheirPlaceAndLevel) {
  EXPECT_EQ(record({program("loggers"), "spdlog"}).signal, SIGKILL);
  EXPECT_THAT(column(print(pid_), "/message"),
              ElementsAre("1 of {}", "retry", "giving up", "from nowhere"));
  EXPECT_THAT(column(print(pid_), "/level"), ElementsAre("debug", "warn", "error", "info"));
  EXPECT_THAT(column(logs_at("loggers.cpp:102"), "/fields/logger"), ElementsAre("db"));
  (void)record({program("loggers"), "spdlog"}, {{"LOOKBACK_ENABLE", "-*,loggers.cpp:100"}});
  EXPECT_THAT(column(print(pid_), "/message"), ElementsAre("off by default"));
}

TEST_F(Loggers, GlogsMessagesIncludeTheFatalOne) {
  EXPECT_EQ(record({program("loggers"), "glog"}).status, 3);
  EXPECT_THAT(column(print(pid_), "/message"), ElementsAre("1 of {}", "retry", "giving up"));
  EXPECT_THAT(column(print(pid_), "/level"), ElementsAre("info", "warn", "error"));
  EXPECT_THAT(column(logs_at("loggers.cpp:201"), "/message"), ElementsAre("retry"));
}

class PythonPackage : public Languages {
 protected:
  void SetUp() override {
    if (ADAPTERS_ARE_SANITIZED != 0)
      GTEST_SKIP() << "an interpreter can't load a sanitized library";
    if (!std::filesystem::exists(ADAPTERS_BINARY_DIR "/python"))
      GTEST_SKIP() << "missing package: python3-dev";
  }

  Outcome play(const std::string& scenario, const Arguments& before = {}) {
    Outcome outcome = record(join(before, {"python3", "-B", "-X", "dev", source("service.py"),
                                           scenario, program("plugin")}),
                             {{"PYTHONPATH", ADAPTERS_BINARY_DIR "/python"}});
    EXPECT_EQ(outcome.status, 0) << outcome;
    EXPECT_EQ(outcome.err, "");
    return outcome;
  }
};

TEST_F(PythonPackage, ValuesKeepTheirTypes) {
  play("values");
  EXPECT_EQ(column(named(print(pid_), "values"), "/fields"), parse_json(R"json([
    {"n":-7, "big":9223372036854775808, "huge":"1180591620717411303424", "real":0.5, "yes":true, "none":null, "name":"größe"},
    {"n":"again", "raw":"01", "odd":"\\udcff", "list":"[1]", "bad":"(str() failed)"}, {"a key":1}])json"));
  EXPECT_THAT(rows_of("SELECT value FROM events WHERE name = 'depth'"),
              ElementsAre("3", "2.5", "0.25"));
}

TEST_F(PythonPackage, SharesOneBufferAndOneNestingWithCpp) {
  play("nesting");
  EXPECT_THAT(family(),
              ElementsAre("outer,", "descend,outer", "descend,descend", "native,descend"));
  EXPECT_EQ(buffer_files().size(), 1);
}

TEST_F(PythonPackage, TasksThatTakeTurnsAreNotNestedInEachOther) {
  play("tasks");
  EXPECT_THAT(rows_of("SELECT name, count(duration_ns), count(parent_id) FROM spans GROUP BY name"),
              ElementsAre("fetch,2,2", "handle,2,0", "handle.resume,4,4", "letters,1,0",
                          "letters.resume,5,5", "numbers,1,0", "numbers.resume,3,3"));
  EXPECT_THAT(rows_of("SELECT DISTINCT p.name FROM spans c JOIN spans p ON c.parent_id = p.span_id "
                      "WHERE c.name = 'fetch'"),
              ElementsAre("handle.resume"));
}

TEST_F(PythonPackage, LoggingKeepsThePlaceTheLevelAndTheTraceback) {
  const std::string line = lines_of(play("logs").out).at(0);
  EXPECT_THAT(column(logs_at("service.py:" + line), "/message"), ElementsAre("1 of {}"));
  EXPECT_THAT(column(print(pid_), "/level"), ElementsAre("debug", "error"));
  EXPECT_THAT(print(pid_).back().value("message", ""), HasSubstr("KeyError: 'gone'"));
}

TEST_F(PythonPackage, NamesWithoutEndAreBoundedAndSaidToBe) {
  play("names");
  EXPECT_THAT(names_of(print(pid_, {"--last", "3"})),
              ElementsAre("name 29999", "lookback.too_many_names", "lookback.too_many_names"));
}

TEST_F(PythonPackage, SlowSpanIsExplainedUnderRun) {
  play("slow", {command_path(), "run", "--"});
  EXPECT_THAT(verdict_on("job"), ContainsRegex("it waited .* in (clock_nanosleep|select)"));
}

class RustCrate : public Languages {
 protected:
  void SetUp() override {
    if (ADAPTERS_ARE_SANITIZED != 0) GTEST_SKIP() << "Cargo can't link a sanitized library";
    if (!has("cargo")) GTEST_SKIP() << "missing package: cargo";
    const Outcome built = run({ADAPTERS_SOURCE_DIR "/scripts/cargo", source("rust"), "build"},
                              {{"CARGO_TARGET_DIR", kTarget}, {"LOOKBACK_LIB_DIR", kLibraries}});
    ASSERT_EQ(built.status, 0) << built;
  }

  void play(const Arguments& before, const Arguments& arguments) {
    const Outcome outcome =
        record(join(join(before, {std::string(kTarget) + "/debug/service"}), arguments),
               {{"LD_LIBRARY_PATH", kLibraries}});
    EXPECT_EQ(outcome.status, 0) << outcome;
  }

  static constexpr const char* kTarget = ADAPTERS_BINARY_DIR "/cargo";
  static constexpr const char* kLibraries = ADAPTERS_BINARY_DIR "/src/runtime";
};

TEST_F(RustCrate, MacrosShareOneBufferAndOneNestingWithCpp) {
  play({}, {program("plugin")});
  EXPECT_THAT(family(), ElementsAre("outer,", "native,outer"));
  EXPECT_EQ(buffer_files().size(), 1);
  EXPECT_EQ(print(pid_).front().at("fields"), parse_json(R"({"n":-7, "text":"a1", "yes":true})"));
  EXPECT_THAT(column(named(print(pid_), "generic"), "/fields/value"),
              ElementsAre(1.5, "text", 2000, 7, nullptr, "0102"));
  EXPECT_EQ(only(print(pid_), "depth").at("kind"), "counter");
}

TEST_F(RustCrate, LayerFollowsTasksAcrossThreadsAndExplainsThem) {
  play({command_path(), "run", "--"}, {});
  EXPECT_THAT(column(logs_at("log.*"), "/message"),
              ElementsAre("retry 1 of {} attempt=2 who=loud"));
  EXPECT_THAT(column(logs_at("service"), "/fields/ready"), ElementsAre(true));
  EXPECT_THAT(rows_of("SELECT count(duration_ns), count(parent_id), min(status), max(status) FROM "
                      "spans WHERE name = 'request'"),
              ElementsAre("9,0,200,200"));
  EXPECT_THAT(rows_of("SELECT count(*) FROM spans c JOIN spans step ON c.parent_id = step.span_id "
                      "JOIN spans r ON step.parent_id = r.span_id "
                      "WHERE c.name = 'parse' AND r.name = 'request' AND c.n = r.n"),
              ElementsAre("9"));
  EXPECT_THAT(verdict_on("request"),
              ::testing::AllOf(
                  ContainsRegex("waited .* in (clock_)?nanosleep, called from service::handle"),
                  Not(HasSubstr("worked on"))));
}

}  // namespace
}  // namespace lookback::testing
