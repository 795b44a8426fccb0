// Chrome's JSON trace format as a source.
#include "answers/readers.hpp"

namespace lookback::testing {
namespace {

using ::testing::ElementsAre;

class ChromeSource : public Exports {
 protected:
  void given(const std::string& text) const { write_file(work_folder() / "t.json", text); }

  // Each record, as "NAME" for an event, ">NAME" for a begin and "<NAME NANOSECONDS" for an end.
  [[nodiscard]] std::string outline(int status = 0) const {
    const Outcome outcome = lookback({"print", "t.json", "--json"});
    EXPECT_EQ(outcome.status, status) << outcome;
    std::string text;
    for (const Json& record : parse_records(outcome.out)) {
      if (!text.empty()) text += ", ";
      text += record.at("kind") == "begin" ? ">" : record.at("kind") == "end" ? "<" : "";
      text += record.at("name").get<std::string>();
      if (const Json duration = record.value("duration_ns", Json()); !duration.is_null()) {
        text += ' ' + duration.dump();
      }
    }
    return text;
  }

  [[nodiscard]] std::string remarks() const { return lookback({"print", "t.json"}).err; }
};

TEST_F(ChromeSource, BeginsAndEndsPairOnTheirThreadInAnyOrder) {
  given(R"([{"ph":"E","ts":9,"pid":1.0,"tid":"2"}, {"ph":"B","name":"a","ts":1,"pid":1,"tid":2},
    {"ph":"B","name":"b","ts":2,"pid":1,"tid":3}, {"ph":"B","name":"c","ts":3,"pid":1,"tid":2},
    {"ph":"E","ts":3,"pid":1,"tid":2}, {"ph":"E","ts":4.5,"pid":1,"tid":3},
    {"ph":"E","name":"stray","ts":10,"pid":1,"tid":2}])");
  EXPECT_EQ(outline(), ">a, >b, >c, <c 0, <b 2500, <a 8000, <stray");
}

TEST_F(ChromeSource, CompleteEventsThatTieStillNest) {
  given(R"([{"ph":"X","name":"inner","ts":1,"dur":1}, {"ph":"X","name":"next","ts":2,"dur":3},
    {"ph":"X","name":"empty","ts":2,"dur":0}, {"ph":"X","name":"middle","ts":1,"dur":4},
    {"ph":"X","name":"outer","ts":1,"dur":4}, {"ph":"X","name":"hung","ts":1},
    {"ph":"I","name":"at","ts":1}])");
  EXPECT_EQ(outline(),
            ">hung, >outer, >middle, >inner, at, <inner 1000, >next, >empty, <empty 0, "
            "<next 3000, <middle 4000, <outer 4000");
}

TEST_F(ChromeSource, AsyncEventsPairByCategoryAndId) {
  given(R"([{"ph":"b","name":"r","cat":"x","id":"0x1","ts":1,"pid":1,"tid":1},
    {"ph":"b","name":"r","cat":"y","id":"0x1","ts":2,"pid":1,"tid":1},
    {"ph":"b","name":"g","id2":{"global":1},"ts":3,"pid":1,"tid":1},
    {"ph":"n","name":"step","cat":"x","id":"0x1","ts":4,"pid":1,"tid":1},
    {"ph":"e","name":"r","cat":"x","id":"0x1","ts":5,"pid":1,"tid":2},
    {"ph":"e","name":"r","cat":"y","id":"0x1","ts":7,"pid":2,"tid":3},
    {"ph":"e","name":"g","id2":{"global":1},"ts":9,"pid":2,"tid":3}])");
  EXPECT_EQ(outline(), ">r, >r, >g, step, <r 4000, <r, <g 6000");
  expect_members(print("t.json").at(3), R"({"context":{"category":"x", "async_id":"0x1"}})");
}

TEST_F(ChromeSource, KeepsValuesNamesAndEveryNanosecond) {
  const std::string values = R"({"n":-7, "big":18446744073709551615, "r":0.5, "yes":true,
    "none":null, "text":"é\n", "list":[1,2], "mixed":[1,"a",{"b":[]}], "empty":{}})";
  given(
      R"({"traceEvents":[{"ph":"i","name":"e","ts":1700000000000000.001,"pid":4,"tid":5,"args":)" +
      values + R"(},
    {"ph":"C","name":"heap","ts":1700000000000001,"pid":"gpu","tid":1,"args":{"used":3,"free":1.5}},
    {"ph":"M","name":"process_name","pid":4,"args":{"name":"server"}},
    {"ph":"M","name":"thread_name","pid":4,"tid":5,"args":{"name":"worker"}}]})");
  const Records records = print("t.json");
  EXPECT_EQ(records.at(0).at("fields"), parse_json(values));
  expect_members(records.at(0), R"({"pid":4, "tid":5, "process":"server", "thread":"worker"})");
  EXPECT_THAT(records.at(0).dump(), HasSubstr("1700000000000000001"));
  expect_members(records.at(1), R"({"name":"heap.used", "process":"gpu", "value":3})");
  expect_members(records.at(2), R"({"name":"heap.free", "kind":"counter"})");
  EXPECT_THAT(remarks(), HasSubstr("numbers here are made up"));
  EXPECT_EQ(text_of({"snapshot", "t.json", "-o", "copy"}), "");
  EXPECT_EQ(column(print("copy"), "/fields"), column(records, "/fields"));
}

TEST_F(ChromeSource, OnlyTheArrayFormMayBeCutOff) {
  const std::string event = R"({"ph":"i","name":"a","ts":1})";
  for (const char* end : {"", ",\r\n", ",\n]\n", "]"}) {
    given("\xEF\xBB\xBF[" + event + end);
    EXPECT_EQ(outline(), "a") << end;
    EXPECT_THAT(remarks(), Not(HasSubstr("left out")));
  }
  given('[' + event + R"(,{"ph":"i","na)");
  EXPECT_EQ(outline(), "a");
  EXPECT_THAT(remarks(), HasSubstr("the last event, which is cut off"));
  given(R"({"traceEvents":[)" + event);
  EXPECT_EQ(outline(3), "a");
  EXPECT_THAT(remarks(), HasSubstr("t.json is cut off"));
  for (const char* middle : {",\noops,", "]\n[", ",\n],"}) {
    given(('[' + event).append(middle).append(event) + ']');
    EXPECT_EQ(outline(3), "a") << middle;
    EXPECT_THAT(remarks(), HasSubstr("line 2"));
  }
}

TEST_F(ChromeSource, WhatIsLeftOutIsCounted) {
  given(R"({"samples":[{"ts":1}], "traceEvents":[{"ph":"s","ts":1}, {"ph":"s","ts":2}, 7,
    {"ph":"i","ts":1e300}, {"ph":"i","ts":-1}, {"ph":"X","ts":1,"dur":-5}, {"ph":"b","ts":1},
    {"ph":"C","ts":1,"args":{"a":"x"}}, {"ph":"i","name":"deep","ts":1,"args":{"a":)" +
        std::string(5000, '[') + std::string(5000, ']') + R"(,"b":1}}]})");
  EXPECT_EQ(outline(), "deep");
  expect_members(print("t.json").at(0), R"({"truncated":true})");
  EXPECT_THAT(remarks(),
              HasSubstr("left out of t.json: async events without an id (1), counter values that "
                        "are not numbers (1), events of phase 's' (2), events without a phase (1), "
                        "events without a usable duration (1), events without a usable time (1), "
                        "records with a time out of range (1), all of 'samples'"));
}

TEST_F(ChromeSource, LookbacksOwnExportHasTheSameSpansAtTheSameTimes) {
  save(rising_jobs(20).by_id(1ms, Kind::begin, "request", 5).by_id(7ms, Kind::end, "request", 5));
  export_as("chrome");
  for (const char* name : {"job", "request"}) {
    for (const char* member : {"/time", "/kind", "/duration_ns", "/thread", "/fields/customer"}) {
      EXPECT_EQ(column(print("out", {"--events", name}), member),
                column(print("trace", {"--events", name}), member));
    }
  }
}

TEST_F(ChromeSource, ReadsClangsTimeTrace) {
  write_file(work_folder() / "t.c", "int answer(void) { return 42; }\n");
  ASSERT_EQ(run({"clang", "-c", "-ftime-trace", "-ftime-trace-granularity=0", "t.c"}).status, 0);
  const Json file = parse_json(read_file(work_folder() / "t.json"));
  const Records spans = those_with(file.at("traceEvents"), "ph", "X");
  const Records ends = those_with(print("t.json"), "kind", "end");
  EXPECT_EQ(ends.size(), spans.size());
  const int whole = those_with(spans, "name", "ExecuteCompiler").at(0).at("dur");
  EXPECT_THAT(column(those_with(ends, "name", "ExecuteCompiler"), "/duration_ns"),
              ElementsAre(std::int64_t{whole} * 1000));
  EXPECT_THAT(remarks(), Not(HasSubstr("1970")));
}

}  // namespace
}  // namespace lookback::testing
