#include "answers/readers.hpp"

namespace lookback::testing {
namespace {

class Sql : public Exports {
 protected:
  [[nodiscard]] Json rows_of(const std::string& query, const Arguments& sources = {"trace"}) const {
    return parse_records(text_of(join(join({"sql"}, sources), {query, "--json"})));
  }
};

TEST_F(Sql, FieldsAreColumnsAndSpansHaveTheirParent) {
  save(of_every_kind().on(43, "worker").lock_wait(4100us, 4600us, "wal", 44, "flush"));
  EXPECT_EQ(rows_of(R"(SELECT child.name, parent.Customer AS c, parent.integers['id'] + 1 AS next
                       FROM spans child JOIN spans parent ON child.parent_id = parent.span_id
                       WHERE child.name = 'save')"),
            parse_json(R"([{"name":"save", "c":"birch", "next":-6}])"));
  EXPECT_EQ(rows_of(R"(SELECT big, ratio, "peer.port", texts['sizes'] FROM events WHERE hit)"),
            parse_json(R"([{"big":"18446744073709551615", "ratio":0.5, "peer.port":80,
                            "texts['sizes']":"[1, 2]"}])"));
  EXPECT_EQ(
      rows_of("SELECT kind, object, function, holder_tid, holder_function, duration_ns FROM waits"),
      parse_json(R"([{"kind":"mutex", "object":"wal", "function":"waiter", "holder_tid":44,
                            "holder_function":"flush", "duration_ns":500000}])"));
  EXPECT_EQ(
      rows_of(
          "-- A comment\nSELECT min(samples.time) AS t FROM 'samples' JOIN waits USING (thread)"),
      parse_json(R"([{"t":"2026-12-25 09:30:00.003500"}])"));
}

TEST_F(Sql, HasTheTablesAndTheAnswersOfTheParquetExport) {
  if (!has_duckdb()) GTEST_SKIP() << kNoDuckDb;
  rising_jobs(100).loss(0ms, 0ms, 9).write(work_folder() / "a", "web-1");
  of_every_kind().lock_wait(7100us, 7600us, "wal", 43, "flush").write(work_folder() / "b", "web-2");
  export_as("parquet", {"a", "b"});
  std::string queries = read_file(ANSWERS_SOURCE_DIR "/examples/fleet/queries.sql");
  queries += "SELECT name, call, object, span_id, parent_id, missing FROM waits;";
  queries +=
      "SELECT name, id, span_id, parent_id FROM spans WHERE host = 'web-2' ORDER BY time_ns, name;";
  EXPECT_EQ(rows_of(queries, {"a", "b"}), Json(read_tables(queries)));
  for (const std::string table : {"spans", "events", "samples", "waits"}) {
    const Json columns = rows_of("SELECT name FROM pragma_table_info('" + table + "')", {"a"});
    EXPECT_EQ(
        column(columns, "/name"),
        column(read_tables("SELECT column_name FROM (DESCRIBE " + table + ")"), "/column_name"));
  }
}

TEST_F(Sql, PercentilesAreExactAndAgreeWithStats) {
  save(rising_jobs(100));
  EXPECT_EQ(
      rows_of(
          R"(SELECT percentile_disc(duration_ns, 0.07) AS a, quantile_disc(duration_ns, 0.99) AS b,
                       percentile(duration_ns, 25) AS c, median(duration_ns) AS d,
                       percentile_cont(0.5) within group (order by duration_ns / 1000) AS e,
                       median(NULL) AS f, percentile_disc(time_ns, 1) AS g FROM spans)"),
      parse_json(R"([{"a":7000, "b":99000, "c":25750, "d":50500, "e":50.5, "f":null,
                            "g":1798191000100000000}])"));
  EXPECT_EQ(json_of({"stats", "trace"}).at("spans").at(0).at("p99_ns"), 99000);
  expect_refusal({"sql", "trace", "SELECT percentile_disc(duration_ns, 99) FROM spans"}, 1,
                 "from 0 to 1");
  expect_refusal({"sql", "trace", "SELECT median(name) FROM spans"}, 1, "no number");
}

TEST_F(Sql, WhatIsLikelyASlipIsRefusedOrPointedOut) {
  save(rising_jobs(8).span(0ms, 1us, "price", Payload().number("job", 1)).loss(0ms, 0ms, 5));
  const auto says = [&](const std::string& query, int status, const std::string& cause) {
    expect_refusal({"sql", "trace", query}, status, cause);
  };
  says(R"(SELECT 1 FROM spans WHERE name = "job")", 2, "text goes in single quotes");
  says(R"(SELECT 1 FROM spans WHERE name IN ('a', "job"))", 2, "no such column: job");
  says("SELECT custommer FROM spans", 2, "nearest column or field is \"customer\"");
  says("SELECT 1 FROM span", 2, "The tables are spans,");
  says(" ; -- nothing", 2, "the query is empty");
  says("SELECT id FROM spans", 0, "The field of that name is integers['id']");
  says("SELECT texts['id'] FROM spans", 0, "that key is in another of");
  says("SELECT percentile(duration_ns, 0.99) FROM spans", 0, "counts from 0 to 100");
  says("SELECT 1 FROM spans", 0, "the tables lack 5 lost records");
  says("ATTACH 'other.db' AS other", 1, "too many attached");
  EXPECT_FALSE(exists(work_folder() / "other.db"));
  EXPECT_EQ(
      rows_of("SELECT customer AS job, count(*) AS n FROM spans WHERE name = 'job' GROUP BY job"),
      parse_json(R"([{"job":"alder", "n":6}, {"job":"birch", "n":2}])"));
}

TEST_F(Sql, RecordedTextStaysText) {
  const std::string key = "a\"); DROP TABLE events; --";
  save(Script().event(0ms, "odd", Payload().text("text", kHostileText).number(key, -3)));
  const std::string query =
      R"(SELECT text, "a""); DROP TABLE events; --" AS n, NULL AS n FROM events)";
  expect_safe_on_a_terminal(text_of({"sql", "trace", query}));
  write_file(work_folder() / "out",
             text_of({"sql", "trace", "--csv", "SELECT text, -3 AS n FROM events"}));
  EXPECT_EQ(Json(read_csv()),
            parse_json(R"([{"text":"'=1+1\",\\x1b[2J\\r\n\\x00\\xff", "n":"-3"}])"));
  expect_members(rows_of(query).at(0), R"({"n":-3, "n_2":null})");
}

TEST_F(Sql, TakesASelectionAndSeveralStatements) {
  save(rising_jobs(8));
  EXPECT_EQ(text_of({"sql", "trace", "--filter", "duration > 6us",
                     "CREATE VIEW slow AS SELECT * FROM spans; SELECT count(*) AS n FROM slow; "
                     "SELECT 1.5 AS x;"}),
            "n\n2\n\nx\n1.5\n");
}

}  // namespace
}  // namespace lookback::testing
