// Traces as they are found: empty, damaged, wrapped, in pieces, huge, or without their program.
#include "answers/readers.hpp"
#include "output/long_calls.hpp"

namespace lookback::testing {
namespace {

class AnyTrace : public Exports {
 protected:
  // Every format has as many whole spans named "job" as stats counts, and that is returned.
  std::size_t jobs_in_every_format(const std::string& source, int status = 0) {
    const auto done = [&](const Arguments& arguments) {
      std::filesystem::remove_all(work_folder() / "out");
      const Outcome outcome = lookback(join(arguments, {source, "--events", "job"}));
      EXPECT_EQ(outcome.status, status) << outcome;
      return outcome.out;
    };
    const auto exported = [&](const char* format) {
      done({"export", "--format", format, "-o", "out"});
    };
    const Json stats = parse_json(done({"stats", "--json"}));
    const std::size_t jobs = stats.value(Json::json_pointer("/spans/0/count"), 0U);

    exported("chrome");
    EXPECT_EQ(those_with(read_chrome(), "ph", "X").size(), jobs);
    exported("perfetto");
    const Json types = column(repeated(read_perfetto(), "packet"), "/track_event/0/type/0");
    EXPECT_EQ(std::count(types.begin(), types.end(), "END"), jobs);
    exported("csv");
    const Records rows = read_csv();
    EXPECT_EQ(rows.size() - those_with(rows, "duration_ns", "").size(), jobs);
    exported("pprof");
    EXPECT_EQ(read_pprof().at("sample_type").size(), 2);
    if (has_duckdb()) {
      exported("parquet");
      EXPECT_EQ(read_tables("SELECT count(duration_ns) AS jobs FROM spans").at(0).at("jobs"), jobs);
    }
    return jobs;
  }
};

TEST_F(AnyTrace, AnEmptyOneWorks) {
  save(Script());
  EXPECT_EQ(jobs_in_every_format("trace"), 0);
}

TEST_F(AnyTrace, ADamagedOneGivesWhatIsSoundAndStatusThree) {
  save(rising_jobs(200));
  damage();
  EXPECT_THAT(jobs_in_every_format("trace", 3),
              ::testing::AllOf(::testing::Gt(150), ::testing::Lt(200)));
}

TEST_F(AnyTrace, OneCutShortGivesWhatIsSoundAndStatusThree) {
  save(rising_jobs(200));
  resize_file(work_folder() / "trace/thread_0", 5000);
  const std::size_t jobs = jobs_in_every_format("trace", 3);
  EXPECT_THAT(jobs, ::testing::AllOf(::testing::Gt(50), ::testing::Lt(200)));
  const Outcome outcome = lookback({"explain", "trace", "job", "--json"});
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("thread_0"));
  EXPECT_EQ(parse_json(outcome.out).at("count"), jobs);
}

TEST(LongCalls, HoldsBackOnlySoMuchAndThenShowsBothEndsOfTheCall) {
  class Kinds final : public Sink {
   public:
    explicit Kinds(std::vector<Kind>& kinds) : kinds_(kinds) {}
    void write(const Record& record) override { kinds_.push_back(record.type->kind); }
    void flush() override {}
    void finish() override {}

   private:
    std::vector<Kind>& kinds_;
  };
  std::vector<Kind> passed;
  output::LongCalls calls(1h, std::make_unique<Kinds>(passed));
  calls.write(call_edge(Kind::begin, "main").at(0).record());
  const std::string text(output::LongCalls::kMostHeldBytes / 64, 'x');
  const samples::Sample event = samples::event("big", Payload().text("text", text)).at(1);
  for (int count = 0; count < 64; ++count) calls.write(event.record());
  ASSERT_FALSE(passed.empty());

  samples::Sample end = call_edge(Kind::end, "main").at(2);
  end.duration = 2ns;
  calls.write(end.record());
  calls.finish();
  EXPECT_EQ(passed.size(), 66);
  EXPECT_EQ(passed.back(), Kind::end);
}

// A sanitizer's own memory is beyond any such limit, and it can't be traced with the add-ons.
#ifdef ANSWERS_PLANTED

TEST_F(AnyTrace, OneLargerThanMemoryIsStreamed) {
  Script script;
  const Payload fields = Payload().text("text", std::string(4000, 'x'));
  for (int id = 0; id < 6000; ++id) script.span(id * 1ms, id * 1ms + 1us, "job", fields);
  save(script);
  const Arguments limited{"bash", "-c", R"(ulimit -d 16000; exec "$@")", "-", command_path()};
  std::vector<Arguments> commands{{"stats", "trace"}, {"explain", "trace", "job"}};
  for (const char* format : {"perfetto", "chrome", "pprof", "csv"}) {
    commands.push_back({"export", "trace", "--format", format, "-o", "/dev/null"});
  }
  for (const Arguments& command : commands) {
    const Outcome outcome = run(join(limited, command));
    EXPECT_EQ(outcome.status, 0) << outcome;
  }
}

TEST_F(AnyTrace, AWrappedRingKeepsItsNamesAndShowsASpanWithoutItsBeginAsOpen) {
  Child program =
      start({ANSWERS_PLANTED, "flood"}, {{"LOOKBACK_KEEP", "always"}, {"LOOKBACK_SIZE", "64k"}});
  ASSERT_EQ(program.wait().status, 0);
  const std::string pid = program.pid_text();
  EXPECT_THAT(jobs_in_every_format(pid), ::testing::AllOf(::testing::Gt(0), ::testing::Lt(4000)));
  expect_members(json_of({"stats", pid}).at("spans").at(0),
                 R"({"name":"all", "count":0, "without_begin":1})");
  EXPECT_EQ(json_of({"explain", pid, "job"}).at("span").at("thread"), "flooder");
  EXPECT_THAT(text_of({"export", pid, "--format", "chrome", "-o", "-"}),
              ::testing::AllOf(HasSubstr("job 3999 runs"), HasSubstr(R"({"_missing":"begin"})")));
}

TEST_F(AnyTrace, ARotatedPieceReadsAlone) {
  const Outcome recorded =
      lookback({"record", "-o", "set", "--rotate", "64k", "--", ANSWERS_PLANTED, "flood"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  EXPECT_EQ(column(json_of({"stats", "set"}).at("spans"), "/count"), parse_json("[1, 4000]"));
  rename(work_folder() / "set/piece_000002", work_folder() / "piece");
  const std::size_t jobs = jobs_in_every_format("piece");
  EXPECT_THAT(jobs, ::testing::AllOf(::testing::Gt(0), ::testing::Lt(4000)));
  EXPECT_EQ(json_of({"explain", "piece", "job"}).at("count"), jobs);
}

TEST_F(AnyTrace, FunctionsAreNamedAfterTheProgramIsDeleted) {
  std::filesystem::copy_file(ANSWERS_PLANTED, work_folder() / "program");
  const Outcome recorded =
      lookback({"record", "-o", "trace", "--sample", "999", "--", "./program", "hot"});
  ASSERT_EQ(recorded.status, 0) << recorded;
  if (recorded.err.find("without samples") != std::string::npos) {
    GTEST_SKIP() << "perf_event_open is refused here";
  }
  remove(work_folder() / "program");
  EXPECT_THAT(text_of({"explain", "trace", "job", "--filter", "id == 10"}),
              HasSubstr("hot_function"));
  for (const char* format : {"perfetto", "chrome", "csv"}) {
    EXPECT_THAT(text_of({"export", "trace", "--format", format, "-o", "-"}),
                HasSubstr("hot_function"));
  }
  export_as("pprof");
  EXPECT_THAT(repeated(read_pprof(), "string_table"), ::testing::Contains("hot_function"));
}

#endif

}  // namespace
}  // namespace lookback::testing
