#include <sys/utsname.h>

#include <cmath>

#include "answers/readers.hpp"
#include "ctf/reader.hpp"
#include "output/parquet.hpp"

namespace lookback::testing {
namespace {

class Parquet : public Exports {
 protected:
  void SetUp() override {
    if (!has_duckdb()) GTEST_SKIP() << kNoDuckDb;
  }
};

TEST_F(Parquet, HasEveryRecordWithTypedValues) {
  const Payload clash = Payload().number("a.b", 1).structure("a", Payload().number("b", 2));
  save(of_every_kind().event(9ms, "clash", clash).counter(9ms, "odd", -HUGE_VAL));
  export_as("parquet");
  const Records rows = read_tables(R"(
    SELECT (SELECT count(*) FROM events) AS events, (SELECT count(*) FROM spans) AS spans,
           (SELECT count(*) FROM samples) AS samples;
    SELECT epoch_ms(time) AS ms, typeof(time) AS type, time_ns, duration_ns, tid, source,
           integers['id'] + 1 AS next, texts['customer'] AS customer FROM spans WHERE name = 'job';
    SELECT string_agg(name || ' ' || missing ORDER BY time) AS open FROM spans;
    SELECT texts['big'] AS big, reals['ratio'] AS ratio, integers['peer.port'] AS port,
           hex(texts['text']) AS text FROM events WHERE name = 'query';
    SELECT integers['a.b'] AS field, integers['a.b_2'] AS member FROM events WHERE name = 'clash';
    SELECT string_agg(value::VARCHAR ORDER BY time) AS counted, max(message) AS said FROM events;
    SELECT function, stack[2] AS caller, period FROM samples ORDER BY time LIMIT 1;)");
  ASSERT_EQ(rows.size(), 7);
  expect_members(rows[0], R"({"events":10, "spans":6, "samples":3})");
  expect_members(rows[1], R"({"ms":1798191000003, "type":"TIMESTAMP WITH TIME ZONE", "next":-6,
    "time_ns":1798191000003000000, "duration_ns":6000000, "tid":43, "source":"trace",
    "customer":"birch"})");
  expect_members(rows[2], R"({"open":"wrapped begin,hung end"})");
  expect_members(rows[3], R"({"big":"18446744073709551615", "ratio":0.5, "port":80,
    "text":"3D312B31222C1B5B324A0D0A00EFBFBD"})");
  expect_members(rows[4], R"({"field":1, "member":2})");
  expect_members(rows[5], R"({"counted":"12.0,2.5,-inf", "said":"retry 3"})");
  expect_members(rows[6], R"({"function":"parse", "caller":"main", "period":1000000})");
}

TEST_F(Parquet, TheDocumentedQueriesAnswerForAFleet) {
  rising_jobs(100).loss(0ms, 0ms, 9).write(work_folder() / "a", "web-1");
  Script other = rising_jobs(200).sample(1ms, {"parse"}).sample(2ms, {"parse"});
  other.add(24h, samples::log_line(Syntax::braces, "late")).write(work_folder() / "b", "../x='y");
  // A copy keeps the host of its source.
  EXPECT_EQ(text_of({"snapshot", "b", "-o", "copy"}), "");
  export_as("parquet", {"a", "copy"});
  EXPECT_EQ(Json(read_tables(read_file(ANSWERS_SOURCE_DIR "/examples/fleet/queries.sql"))),
            parse_json(R"([
    {"host":"../x='y", "jobs":200, "p99_ns":198000}, {"host":"web-1", "jobs":100, "p99_ns":99000},
    {"host":"../x='y", "time_ns":1798191000200000000, "duration_ns":200000, "job":200, "customer":"birch"},
    {"host":"../x='y", "time_ns":1798191000199000000, "duration_ns":199000, "job":199, "customer":"alder"},
    {"host":"../x='y", "time_ns":1798191000198000000, "duration_ns":198000, "job":198, "customer":"alder"},
    {"date":"2026-12-26", "host":"../x='y", "messages":1},
    {"function":"parse", "samples":2, "cpu_ns":2000000},
    {"host":"web-1", "lost":9}])"));
}

TEST_F(Parquet, AFolderIsReplacedOnlyByForceAndAnEmptyTraceHasAllTables) {
  save(rising_jobs(3));
  save(Script(), "empty");
  export_as("parquet");
  utsname machine{};
  uname(&machine);
  EXPECT_EQ(read_tables("SELECT DISTINCT host FROM spans").at(0).at("host"), machine.nodename);
  write_file(work_folder() / "out/spans/notes.txt", "mine");
  expect_refusal({"export", "empty", "--format", "parquet", "-o", "out"}, 1, "--force");

  export_as("parquet", {"empty", "--force", "--host", "db-1"});
  for (const std::string table : {"events", "spans", "samples"}) {
    EXPECT_EQ(read_tables("SELECT count(name) AS names FROM " + table).at(0).at("names"), 0);
  }
  EXPECT_EQ(
      output_of("cd out; find spans -type f | LC_ALL=C sort; find -name '*.parquet' -perm /077",
                {}),
      "spans/host=db-1/date=1970-01-01/part-0-2.parquet\nspans/notes.txt\n");
}

TEST_F(Parquet, RowsBeyondWhatMayWaitGoIntoFurtherFiles) {
  Script script;
  for (int id = 0; id < 900; ++id) script.event(id * 1us, "hit", Payload().number("id", id));
  save(script);
  const auto source = ctf::open_trace(work_folder() / "trace");
  const auto tables = output::parquet_tables(
      work_folder() / "out", {.sources = {{"trace", "web-1"}}, .waiting_bytes = 120'000});
  while (const Record* record = source->next()) tables->write(*record, nullptr);
  tables->finish();
  const Records rows = read_tables(R"(
    SELECT count(*) AS total, count(DISTINCT integers['id']) AS ids FROM events;
    SELECT count(*) AS files FROM glob('events/*/*/*');)");
  EXPECT_EQ(Json(rows), parse_json(R"([{"total":900, "ids":900}, {"files":2}])"));
}

TEST_F(Exports, ParquetWithoutAWorkingDuckDbSaysSo) {
  save(rising_jobs(1));
  const Arguments arguments{"export", "trace", "--format", "parquet", "-o", "out"};
  const Outcome missing = lookback(arguments, {{"PATH", work_folder()}});
  EXPECT_EQ(missing.status, 1) << missing;
  EXPECT_THAT(missing.err, HasSubstr("'duckdb', which is not on the PATH"));
  EXPECT_FALSE(exists(work_folder() / "out"));

  write_file(work_folder() / "duckdb", "#!/bin/sh\necho out of order >&2; exit 1\n");
  permissions(work_folder() / "duckdb", std::filesystem::perms::owner_all);
  const Outcome broken = lookback(arguments, {{"PATH", work_folder()}});
  EXPECT_EQ(broken.status, 1) << broken;
  EXPECT_THAT(broken.err, HasSubstr("duckdb failed: out of order"));
  EXPECT_TRUE(is_empty(work_folder() / "out"));

  const Outcome unwatched =
      run(join({"env", "--ignore-signal=CHLD", "PATH=" + work_folder().string(), command_path()},
               arguments));
  EXPECT_THAT(unwatched.err, HasSubstr("duckdb failed: out of order"));
}

}  // namespace
}  // namespace lookback::testing
