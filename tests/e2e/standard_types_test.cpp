// The standard library's types, wide text, and the rarer formats.
#include "e2e/fixture.hpp"

namespace lookback::testing {
namespace {

using StandardTypes = Scenarios;

TEST_F(StandardTypes, NeedNoTraits) {
  const Run run = record(program({"standard_types"}));
  EXPECT_EQ(only(run.records, "atomics")["fields"],
            parse_json(R"({"count": -3, "fruit": "pear"})"));
  EXPECT_EQ(only(run.records, "things")["fields"], parse_json(R"({"path": "/tmp/ö",
      "time": 2000000000, "error": {"category": "generic", "value": 2},
      "pair": {"first": 1, "second": "b"}, "complex": {"real": 0.5, "imag": -2},
      "reference": -3, "pointer": "0x0"})"));
  EXPECT_EQ(only(run.records, "bits")["fields"],
            parse_json(R"({"flag": true, "bit": false, "flags": [true, false]})"));
  const Json lists = only(run.records, "lists")["fields"];
  EXPECT_EQ(parse_json(lists["words"].get<std::string>()), Json::array({"a", "\"b\\\n"}));
  EXPECT_EQ(lists["names"], R"(["c", null])");
  EXPECT_EQ(lists["none"], "[]");
  EXPECT_EQ(lists["numbers"], Json::array({-1, 2}));
  EXPECT_EQ(only(run.records, "volatile")["fields"],
            parse_json(R"({"registers": [1, -2], "tag": "ok", "real": 0.5})"));
  EXPECT_EQ(only(run.records, "thread")["fields"]["id"].dump() + "\n", run.outcome.out);
}

TEST_F(StandardTypes, ValueThatNoNumberHoldsIsTextOrNull) {
  const Records records = record(program({"varying_types"})).records;
  Records begins = named(records, "span");
  ASSERT_THAT(begins, SizeIs(6));
  std::erase_if(begins, [](const Json& one) { return one["kind"] != "begin"; });
  for (Json& begin : begins) begin["fields"].erase("pair");
  EXPECT_EQ(column(begins, "/fields"), parse_json(R"([
      {"number": 3, "text": "t", "fruit": "pear", "large": -9223372036854775808,
       "huge": 18446744073709551615, "real": 0.1},
      {"number": null, "text": null, "fruit": null,
       "large": "-170141183460469231731687303715884105728",
       "huge": "340282366920938463463374607431768211455", "real": "-1.25e+4000"},
      {"number": null, "text": "", "fruit": "apple", "large": "9223372036854775808", "huge": 0,
       "real": "1e-4000"}])"));
  EXPECT_EQ(column(begins, "/context"),
            parse_json(R"([{"number": 3}, {"number": null}, {"number": null}])"));
  EXPECT_EQ(fields(named(records, "inline"), "number"), parse_json("[1, 2, null]"));
  EXPECT_THAT(babeltrace().out, HasSubstr("-1.25e+4000"));
  EXPECT_THAT(lookback({"stats", "trace"}).out, ::testing::ContainsRegex("span +3 "));
}

TEST_F(StandardTypes, WideTextIsUtf8) {
  const Records records = record(program({"wide_text"}), {"--size", "8M"}).records;
  EXPECT_EQ(only(records, "wide")["fields"], parse_json(R"({"pointer": "größe 😀", "none": null,
      "string": "größe 😀", "utf8": "größe", "view": "ö", "utf16": "😀", "full": "€b",
      "broken": "\ufffda\ufffd", "empty": ""})"));
  EXPECT_EQ(only(records, "wide")["context"]["context"], "größe 😀");
  const Json long_one = only(records, "long");
  EXPECT_THAT(long_one["fields"]["fits"].get<std::string>(), SizeIs(4000));
  EXPECT_THAT(long_one["fields"]["cut"].get<std::string>(), SizeIs(8192 / 3 * 3));
  EXPECT_TRUE(long_one.contains("truncated"));
  EXPECT_EQ(column(named(records, "log.info"), "/message"),
            Json::array({"  ab|pe|größe 😀|x", "größe 😀|ö|ö€|€|7"}));
}

TEST_F(StandardTypes, FormatsTakeWidthsFromArgumentsAndKnowGlibcsConversions) {
  EXPECT_EQ(column(record(program({"nested_formats"})).records, "/message"),
            Json::array({"[   7] 2.50 pe |", "00ff ff 3", "101 0b0010 3 4 s c 0.500000 9"}));
}

}  // namespace
}  // namespace lookback::testing
