// What is recorded is what is read.
#include "e2e/fixture.hpp"

namespace lookback::testing {
namespace {

using Values = Scenarios;

Json fields_by_name(const Records& records) {
  Json all;
  for (const Json& record : records) all[record.at("name").get<std::string>()] = record["fields"];
  return all;
}

constexpr std::string_view kEveryType = R"({
  "unsigned": {"u8": 255, "u16": 65535, "u32": 4294967295, "u64": 18446744073709551615},
  "signed": {"i8": -128, "i16": -32768, "i32": -2147483648, "i64": -9223372036854775808},
  "bools": {"yes": true, "no": false},
  "reals": {"f32": 0.1, "f64": 0.30000000000000004, "tiny": 5e-324, "huge": 1.7976931348623157e308},
  "unreal": {"nan": "nan", "up": "inf", "down": "-inf"},
  "pointers": {"some": "0xfedcba9876543210", "none": "0x0"},
  "durations": {"ns": 7, "ms": -3000000, "hours": 7200000000000, "real": 1500000000},
  "texts": {"literal": "größe", "null": null, "empty": "", "view": "view", "full": "abc",
            "string": "ssssssssssssssssssssssssssssssssssssssss"},
  "arrays": {"plain": [-1, 2], "vector": [0.5, -2.0], "span": [18446744073709551615], "empty": []},
  "blobs": {"raw": "00ff", "typed": "010203"},
  "enums": {"scoped": "green", "plain": "second_plain", "unnamed": 9, "labelled": "teapot",
            "negative": "failed"},
  "own": {"id": 77, "place": {"name": "home", "at": {"x": -4, "y": 0.25}}},
  "bare": {},
  "widest": {"a": 1, "b": 2, "c": 3, "d": 4, "e": 5, "f": 6, "g": 7, "h": 8, "i": 9, "j": 10,
             "k": 11, "l": 12, "m": 13, "n": 14, "o": 15, "p": 16, "q": 17, "r": 18, "s": 19,
             "t": 20, "u": 21, "v": 22, "w": 23, "x": 24, "y": 25, "z": 26, "A": 27, "B": 28,
             "C": 29, "D": 30, "E": 31, "F": 32}})";

TEST_F(Values, EveryTypeComesBackExactFromATraceAndFromEachKindOfLane) {
  // As text, so that an integer can't pass for a real that is near it.
  const std::string expected = parse_json(kEveryType).dump();
  EXPECT_EQ(fields_by_name(record(program({"every_type"})).records).dump(), expected);
  for (const std::string lanes : {"own", "cpu", "global"}) {
    const Run run =
        recover(program({"every_type"}), {{"LOOKBACK_CHANNELS", "default: lanes=" + lanes}});
    EXPECT_EQ(fields_by_name(run.records).dump(), expected) << lanes;
  }
}

TEST_F(Values, EveryTypeComesBackExactThroughBabeltrace) {
  record(program({"every_type"}));
  const Outcome read = babeltrace();
  EXPECT_EQ(read.err, "");
  for (const char* const values : {
           "{ u8 = 255, u16 = 65535, u32 = 4294967295, u64 = 18446744073709551615 }",
           "{ i8 = -128, i16 = -32768, i32 = -2147483648, i64 = -9223372036854775808 }",
           R"({ yes = ( "true" : container = 1 ), no = ( "false" : container = 0 ) })",
           "{ f32 = 0.1, f64 = 0.3, tiny = 4.94066e-324, huge = 1.79769e+308 }",
           "{ nan = nan, up = inf, down = -inf }",
           "{ some = 0xFEDCBA9876543210, none = 0x0 }",
           "{ ns = 7, ms = -3000000, hours = 7200000000000, real = 1500000000 }",
           R"-({ literal = "größe", null = "(null)", empty = "", string = "sssss)-",
           R"(view = "view", full = "abc" })",
           "plain = [ [0] = -1, [1] = 2 ]",
           "vector = [ [0] = 0.5, [1] = -2 ]",
           "span = [ [0] = 18446744073709551615 ]",
           "empty = [ ]",
           "raw = [ [0] = 0x0, [1] = 0xFF ]",
           R"(scoped = ( "green" : container = 5 ))",
           R"(negative = ( "failed" : container = -1 ))",
           R"({ id = 77, place = { name = "home", at = { x = -4, y = 0.25 } } })",
           "E = 31, F = 32 }",
       }) {
    EXPECT_THAT(read.out, HasSubstr(values));
  }
}

TEST_F(Values, TextOfEveryLengthComesBackExact) {
  const Records records = recover(program({"every_length", "140"})).records;
  ASSERT_THAT(records, SizeIs(140));
  for (std::size_t length = 0; length < records.size(); ++length) {
    std::string text;
    while (text.size() < length) text += static_cast<char>('a' + (length + text.size()) % 26);
    EXPECT_EQ(records[length]["fields"], Json({{"text", text}, {"after", length}}));
  }
}

// `record` takes records in runs, and `print` one by one.
TEST_F(Values, TraceHoldsTheSameAsTheBufferThatItWasDrainedFrom) {
  const Run run = record(program({"medley", "3000"}),
                         {"--channels", "default: max-field=64", "--rotate", "300k"},
                         {{"LOOKBACK_KEEP", "always"}});
  Records drained = run.records;
  ASSERT_GT(drained.size(), 15'000U);
  Records kept = print("pid:" + drained[0]["pid"].dump());
  // Each has its own offset to the epoch.
  for (Records* records : {&drained, &kept}) {
    const std::int64_t start = records->front()["time_ns"];
    for (Json& record : *records) {
      record["time_ns"] = record["time_ns"].get<std::int64_t>() - start;
      record.erase("time");
    }
  }
  ASSERT_EQ(drained.size(), kept.size());
  for (std::size_t index = 0; index < kept.size(); ++index) ASSERT_EQ(drained[index], kept[index]);
}

TEST_F(Values, AwkwardStringsAndKeysAreReadSafely) {
  const Records records = record(program({"awkward_strings"})).records;
  ASSERT_THAT(records, SizeIs(3));
  EXPECT_EQ(records[0]["fields"], parse_json(R"({"nul": "a\u0000b", "invalid": "\ufffd\ufffd(",
      "escapes": "\u001b[2J\"\\\n\t\u007f", "after": 1})"));
  EXPECT_EQ(records[1]["name"], "odd \"name\"\\ \x1b[0m");
  EXPECT_EQ(records[1]["fields"],
            parse_json(R"({"struct": 1, "a b": 2, "größe": 3, "": 4, "a_b": 5, "9": 6})"));
  EXPECT_EQ(records[2]["truncated"], true);
  EXPECT_THAT(records[2]["fields"]["text"].get<std::string>(), ::testing::StartsWith("hhhh"));
  EXPECT_EQ(records[2]["fields"]["after"], 2);

  const Outcome text = lookback({"print", "trace"});
  EXPECT_THAT(text.out, Not(HasSubstr("\x1b")));
  const Outcome other = babeltrace();
  EXPECT_EQ(other.err, "");
  EXPECT_THAT(other.out, AllOf(HasSubstr("after = 1"), HasSubstr("struct = 1"), HasSubstr("= 6 }"),
                               HasSubstr("after = 2")));
}

TEST_F(Values, SpansPairWithinAThreadAndByIdAcrossThreads) {
  const Records records = record(program({"every_kind"})).records;
  ASSERT_THAT(names_of(records), ElementsAre("outer", "inner", "depth", "inner", "outer", "request",
                                             "request", "request"));
  EXPECT_EQ(column(records, "/kind"), parse_json(R"(["begin", "begin", "counter", "end", "end",
                                                     "begin", "begin", "end"])"));
  const auto between = [&](std::size_t begin, std::size_t end) {
    return records[end]["time_ns"].get<std::int64_t>() -
           records[begin]["time_ns"].get<std::int64_t>();
  };
  EXPECT_EQ(records[1]["level"], "debug");
  EXPECT_EQ(records[2]["value"], 2.5);
  EXPECT_EQ(records[3].at("duration_ns"), between(1, 3));
  EXPECT_EQ(records[4].at("duration_ns"), between(0, 4));
  EXPECT_EQ(records[7].at("duration_ns"), between(5, 7));
  EXPECT_EQ(records[7]["id"], "18446744073709551615");
  EXPECT_EQ(records[7]["fields"]["status"], 200);
  EXPECT_NE(records[7]["tid"], records[5]["tid"]);
  EXPECT_EQ(babeltrace().err, "");
}

TEST_F(Values, UntimedEventsAreMarkedAndKeepTheirOrderInAnyToolThatSortsByTime) {
  const Arguments command = program({"untimed", "6000"});
  for (const Run& run : {recover(command), record(command)}) {
    ASSERT_THAT(run.records, SizeIs(12'000));
    std::map<int, Json> previous;
    for (const Json& step : run.records) {
      Json& before = previous[step["tid"]];
      const int n = step["fields"]["n"];
      ASSERT_EQ(n, before.is_null() ? 0 : before["fields"]["n"].get<int>() + 1);
      ASSERT_EQ(step.contains("untimed"), n % 1000 != 999);
      if (n != 0 && step.contains("untimed")) {
        ASSERT_GT(step["time_ns"], before["time_ns"]);
      }
      before = step;
    }
  }
  // The last record of each of the two threads has a time of its own.
  EXPECT_THAT(lookback({"print", "trace", "--last", "3"}).out, HasSubstr("~ step"));
  EXPECT_EQ(babeltrace().err, "");
}

TEST_F(Values, LogsAreFormattedByTheReader) {
  const Records records = record(program({"logs"})).records;
  EXPECT_THAT(names_of(records), ElementsAre("log.warn", "log.error", "log.info", "log.debug"));
  EXPECT_EQ(column(records, "/message"), parse_json(R"(["retry 2 of 5",
      "ff 0x00ff 3.14    ab|7  |+1", "{true} c green 1.5ms", "plain"])"));
  EXPECT_EQ(records.at(0)["fields"], parse_json(R"({"attempt": 2, "arg1": 5})"));
}

TEST_F(Values, PrintfLogsReadAsTheCLibraryPrintsThem) {
  const Run run = record(program({"printf_logs"}));
  const Json expected = lines_of(run.outcome.out);
  EXPECT_EQ(column(named(run.records, "log.warn"), "/message"), expected);
  EXPECT_EQ(column(named(run.records, "log.info"), "/message"), expected);
  EXPECT_EQ(babeltrace().err, "");
}

TEST_F(Values, CHasTheSameMacros) {
  const Records records = record(program({"from_c"})).records;
  ASSERT_THAT(names_of(records), ElementsAre("numbers", "others", "span", "counter", "span",
                                             "request", "request", "log.warn", "log.error"));
  EXPECT_EQ(records[0]["fields"], parse_json(R"({"u8": 255, "i16": -2, "u64": 18446744073709551615,
      "i64": -9223372036854775808, "f32": 0.5, "f64": 0.1, "yes": true, "wrapped": false,
      "three": 5, "four": -3})"));
  EXPECT_EQ(records[1]["fields"], parse_json(R"({"text": "abc", "null": null, "name": "array",
      "part": "ab", "bytes": "0102", "array": [-1, 2], "time": 9, "pointer": "0x10"})"));
  EXPECT_EQ(records[3]["value"], 3);
  EXPECT_EQ(records[3].at("context")["tenant"], "acme");
  EXPECT_TRUE(records[4].contains("duration_ns"));
  EXPECT_TRUE(records[6].contains("duration_ns"));
  EXPECT_FALSE(records[6].contains("context"));
  EXPECT_EQ(records[7]["message"], "1 of ff");
  EXPECT_EQ(records[8]["message"], "1 of two");
}

TEST_F(Values, CKeepsEachShapeOfNumbersInEitherLane) {
  for (const char* const lanes : {"default: lanes=own", "default: lanes=cpu"}) {
    const Records records =
        recover(program({"shapes_from_c"}), {{"LOOKBACK_CHANNELS", lanes}}).records;
    std::set<std::string> shapes;
    for (const Json& record : records) {
      const std::string name = record["name"];
      if (!name.starts_with("shape.")) continue;
      Json expected = Json::object();
      for (char key = 'a'; const char size : name.substr(std::strlen("shape."))) {
        expected[std::string(1, key++)] = size == '4' ? -4 : -8'000'000'000;
      }
      EXPECT_EQ(record.value("fields", Json::object()), expected) << name << " with " << lanes;
      shapes.insert(name);
    }
    EXPECT_THAT(shapes, SizeIs(31));
    const Json led = named(records, "led").at(1);
    EXPECT_EQ(led["id"], "18446744073709551615");
    EXPECT_EQ(led["fields"], parse_json(R"({"a": 0.5, "b": 0.1, "c": "0x10"})"));
    const Records span = named(records, "numbered");
    EXPECT_EQ(span.at(2)["fields"], parse_json(R"({"a": 9, "b": 4294967295, "c": -4})"));
    EXPECT_TRUE(span.at(3).contains("duration_ns"));
  }
}

TEST_F(Values, CSitesThatShareTheirCodeEachHaveTheirOwnCaller) {
  const Records records = record(program({"shapes_from_c"}), {"--context", "caller"}).records;
  // Each has one number of 4 bytes.
  EXPECT_NE(named(records, "shape.4").at(0).at("context")["caller"],
            named(records, "numbered").at(1).at("context")["caller"]);
}

TEST_F(Values, LongFieldsAreCutBetweenElementsAndFlagged) {
  const Records records =
      record(program({"long_fields"}), {"--channels", "default: max-field=16"}).records;
  EXPECT_FALSE(only(records, "fits").contains("truncated"));
  EXPECT_EQ(only(records, "cut")["truncated"], true);
  EXPECT_EQ(only(records, "cut")["fields"], parse_json(R"({"text": "aaaaaaaaaaaaaaa",
      "numbers": [1, 2, 3, 4], "bytes": "30313233343536373839616263646566", "after": 1})"));
}

TEST_F(Values, EventTooBigForASubBufferIsCountedInItsPlace) {
  const Records records = recover(program({"too_big"}), {{"LOOKBACK_SIZE", "64k"}}).records;
  EXPECT_THAT(names_of(records), ElementsAre("before", "lookback.lost", "after"));
  EXPECT_EQ(Totals(records).lost_to("too_big"), 1U);
}

TEST_F(Values, FourNestedEventsAreKeptAndADeeperOneIsCounted) {
  for (const std::string lanes : {"own", "global"}) {
    SCOPED_TRACE(lanes);
    const Records records =
        recover(program({"nested_sites"}), {{"LOOKBACK_CHANNELS", "default: lanes=" + lanes}})
            .records;
    EXPECT_EQ(fields(named(records, "nested"), "text"),
              parse_json(R"(["aa", "bb", "cc", "dd", "ee"])"));
    EXPECT_EQ(Totals(records).lost_to("too_deep"), 1U);
    EXPECT_EQ(Totals(records).written(), 7U);
  }
}

using PlainFunctions = Scenarios;

TEST_F(PlainFunctions, DefineAndEmitEveryKind) {
  const Records records = record(program({"defined_events"})).records;
  ASSERT_THAT(names_of(records), ElementsAre("defined", "gauge", "log.info", "job", "job"));
  EXPECT_EQ(records[0]["fields"], parse_json(R"({"state":"seven","text":"ab","list":[1,-1]})"));
  EXPECT_EQ(records[1]["value"], 7);
  EXPECT_EQ(records[2]["message"], "007");
  EXPECT_EQ(records[4]["id"], "7");
  EXPECT_TRUE(records[4].contains("duration_ns"));
}

TEST_F(PlainFunctions, RefuseWhatDoesNotMatchAndRecordNothingOfIt) {
  EXPECT_THAT(names_of(recover(program({"wrong_definitions"})).records), ElementsAre("e"));
}

TEST_F(PlainFunctions, CallersOwnTimesAreExactAndReadInOrder) {
  for (const Run& run : {recover(program({"own_times"})), record(program({"own_times"}))}) {
    ASSERT_EQ(fields(run.records, "ms"), parse_json("[-6000, -20, -1, null]"));
    const Json times = column(run.records, "/time_ns");
    EXPECT_EQ(times[1].get<std::int64_t>() - times[0].get<std::int64_t>(), 5'980'000'000);
  }
  EXPECT_EQ(babeltrace().err, "");
}

TEST_F(PlainFunctions, ReservedRecordIsFilledInPlace) {
  const Records records = recover(program({"in_place", "0"})).records;
  ASSERT_THAT(names_of(records), ElementsAre("filled", "meanwhile"));
  EXPECT_EQ(records[0]["fields"], parse_json(R"({"n": 513, "text": "hello"})"));
}

TEST_F(PlainFunctions, RecordThatIsNeverCommittedIsTornAndHidesNothing) {
  const Records records =
      recover(program({"in_place", "1"}), {{"LOOKBACK_CHANNELS", "default: lanes=global"}}).records;
  EXPECT_THAT(names_of(records), UnorderedElementsAre("lookback.lost", "meanwhile"));
  EXPECT_EQ(Totals(records).lost_to("torn"), 1U);
}

}  // namespace
}  // namespace lookback::testing
