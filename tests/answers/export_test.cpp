#include <cmath>

#include "answers/readers.hpp"

namespace lookback::testing {
namespace {

using ::testing::UnorderedElementsAre;

// Pairs begins and ends as Perfetto does: on each track, by time and then in the file's order.
// Gives "TRACK: NAME FROM-UNTIL" in milliseconds, with a slice's ancestors before its name.
std::vector<std::string> slices_in(const Json& trace) {
  Records packets = repeated(trace, "packet");
  std::ranges::stable_sort(packets, {}, [](const Json& each) { return scalar(each, "timestamp"); });
  std::map<std::string, std::string> titles;
  std::map<std::string, std::vector<std::pair<std::string, std::string>>> open;
  std::vector<std::string> slices;
  for (const Json& packet : packets) {
    for (const Json& track : repeated(packet, "track_descriptor")) {
      titles[scalar(track, "uuid")] = track.contains("thread")
                                          ? scalar(track.at("thread").at(0), "thread_name")
                                          : scalar(track, "name");
    }
    for (const Json& event : repeated(packet, "track_event")) {
      const std::string at =
          std::to_string((std::stoll(scalar(packet, "timestamp")) - samples::kMorning) / 1'000'000);
      auto& stack = open[scalar(event, "track_uuid")];
      const std::string before =
          stack.empty() ? titles.at(scalar(event, "track_uuid")) + ": " : stack.back().first + '>';
      if (scalar(event, "type") == "BEGIN") stack.emplace_back(before + scalar(event, "name"), at);
      if (scalar(event, "type") != "END") continue;
      slices.push_back(stack.at(stack.size() - 1).first + ' ' + stack.back().second + '-' + at);
      stack.pop_back();
    }
  }
  for (const auto& [track, stack] : open) {
    for (const auto& [name, from] : stack) slices.push_back((name + ' ').append(from) + '-');
  }
  return slices;
}

// Each `field` of each of `messages`.
Records all_of(const Records& messages, const std::string& field) {
  Records all;
  for (const Json& message : messages) {
    for (const Json& each : repeated(message, field)) all.push_back(each);
  }
  return all;
}

Records named(const Records& messages, const std::string& name) {
  return those_with(messages, "name", Json::array({name}));
}

TEST_F(Exports, PerfettoHasEverySpanStateEventAndCounter) {
  save(of_every_kind());
  export_as("perfetto");
  const Json trace = read_perfetto();
  EXPECT_THAT(slices_in(trace), UnorderedElementsAre("worker: job 3-9", "worker: job>save 4-5",
                                                     "not ended: hung 2-", "request: request 3-7",
                                                     "request: request 4-10", "state: running 0-6",
                                                     "state: blocked 6-8", "state: running 8-10"));
  const Records events = all_of(repeated(trace, "packet"), "track_event");
  EXPECT_EQ(column(those_with(events, "type", Json::array({"INSTANT"})), "/name/0"),
            parse_json(R"(["lookback.lost", "wrapped", "query", "log.warn"])"));
  EXPECT_EQ(all_of(events, "counter_value"), Records{"12"});
  EXPECT_EQ(all_of(events, "double_counter_value"), Records{"2.5"});

  const Records values = all_of(events, "debug_annotations");
  EXPECT_EQ(scalar(named(values, "id").at(0), "int_value"), "-7");
  EXPECT_EQ(scalar(named(values, "big").at(0), "uint_value"), "18446744073709551615");
  EXPECT_EQ(scalar(named(values, "message").at(0), "string_value"), "retry 3");
  EXPECT_EQ(column(all_of(named(values, "sizes"), "array_values"), "/int_value/0").dump(),
            R"(["1","2"])");
  EXPECT_EQ(scalar(all_of(named(values, "peer"), "dict_entries").at(0), "int_value"), "80");
  EXPECT_EQ(all_of(named(values, "_missing"), "string_value"), (Records{"begin", "end"}));
  EXPECT_THAT(scalar(named(values, "text").at(0), "string_value"),
              ::testing::EndsWith(R"(\000\357\277\275)"));
}

TEST_F(Exports, PerfettoHasEachSampleWithItsStack) {
  save(of_every_kind());
  export_as("perfetto");
  const Records packets = repeated(read_perfetto(), "packet");
  const Records data = all_of(packets, "interned_data");
  const auto entry = [&data](const std::string& table, const Json& number) {
    return those_with(all_of(data, table), "iid", Json::array({number})).at(0);
  };
  std::vector<std::string> stacks;
  for (const Json& sample : all_of(packets, "perf_sample")) {
    std::string& text = stacks.emplace_back(scalar(sample, "tid"));
    for (const Json& id :
         repeated(entry("callstacks", scalar(sample, "callstack_iid")), "frame_ids")) {
      const Json frame = entry("frames", id);
      text += ' ' + scalar(entry("function_names", scalar(frame, "function_name_id")), "str");
      EXPECT_EQ(entry("mappings", scalar(frame, "mapping_id")).at("path_string_ids").size(), 2);
    }
  }
  EXPECT_THAT(stacks, ::testing::ElementsAre("43 main parse", "43 main parse", "43 main write"));
}

TEST_F(Exports, PerfettoPairsSpansThatBeginTogetherOrCross) {
  Script script;
  script.span(1ms, 9ms, "outer").span(1ms, 5ms, "middle").span(1ms, 2ms, "inner");
  script.span(10ms, 14ms, "first").span(12ms, 16ms, "crosses").span(20ms, 20ms, "empty");
  save(script.begin(30ms, "hung").span(30ms, 31ms, "last"));
  export_as("perfetto");
  EXPECT_THAT(slices_in(read_perfetto()),
              UnorderedElementsAre("worker: outer 1-9", "worker: outer>middle 1-5",
                                   "worker: outer>middle>inner 1-2", "worker: first 10-14",
                                   "crosses: crosses 12-16", "worker: empty 20-20",
                                   "not ended: hung 30-", "worker: last 30-31"));
  export_as("perfetto", {"trace", "--filter", "duration > 1ms", "--until", "9ms"});
  EXPECT_THAT(slices_in(read_perfetto()),
              UnorderedElementsAre("worker: outer 1-9", "worker: outer>middle 1-5"));
}

TEST_F(Exports, TimelinesKeepEqualThreadsOfTwoSourcesApart) {
  save(Script().span(1ms, 3ms, "job"), "a");
  save(Script().span(2ms, 4ms, "job"), "b");
  export_as("perfetto", {"a", "b"});
  EXPECT_THAT(slices_in(read_perfetto()),
              UnorderedElementsAre("worker (43 in a): job 1-3", "worker (43 in b): job 2-4"));
  export_as("chrome", {"a", "b"});
  EXPECT_EQ(column(those_with(read_chrome(), "ph", "X"), "/pid"), parse_json("[41, 4194345]"));
}

TEST_F(Exports, ChromeHasEverySpanStateEventAndCounter) {
  save(of_every_kind().counter(7ms, "depth", std::nan("")));
  export_as("chrome");
  expect_safe_on_a_terminal(read_file(work_folder() / "out"));
  const Records events = read_chrome();
  const auto of_phase = [&](const char* phase, const char* member) {
    return column(those_with(events, "ph", phase), member).dump();
  };
  EXPECT_EQ(of_phase("X", "/name"), R"(["save","running","blocked","job","running"])");
  EXPECT_EQ(of_phase("b", "/name"), R"(["request","request","hung"])");
  EXPECT_EQ(of_phase("b", "/id2/local"), R"(["0x1","0x2","0x3"])");
  EXPECT_EQ(of_phase("e", "/id2/local"), R"(["0x1","0x2"])");
  EXPECT_EQ(of_phase("C", "/args/value"), "[12,2.5]");
  EXPECT_EQ(of_phase("M", "/args/name"), R"(["server","worker","worker state","server","back"])");
  EXPECT_EQ(those_with(events, "ph", "i").size(), 8);
  expect_members(
      those_with(events, "name", "job").at(0),
      R"({"ts":3000, "dur":6000, "pid":41, "tid":43, "args":{"id":-7, "customer":"birch"}})");
  expect_members(those_with(events, "cat", "sample").at(0).at("args"),
                 R"({"_stack":["parse", "main"]})");
}

TEST_F(Exports, PprofHasEachStackWithItsCountAndWeight) {
  save(of_every_kind());
  const auto stacks = [this](const Arguments& options) {
    export_as("pprof", join({"trace"}, options));
    const Json profile = read_pprof();
    const auto text = [&profile](const Json& message, const std::string& field) {
      return profile.at("string_table").at(std::stoul(scalar(message, field))).get<std::string>();
    };
    const auto entry = [&profile](const std::string& table, const Json& id) {
      return those_with(repeated(profile, table), "id", Json::array({id})).at(0);
    };
    EXPECT_EQ(scalar(profile, "string_table"), "");
    std::vector<std::string> lines{text(profile.at("sample_type").at(1), "type")};
    for (const Json& sample : repeated(profile, "sample")) {
      std::string& line = lines.emplace_back();
      for (const Json& id : repeated(sample, "location_id")) {
        const Json place = entry("location", id).at("line").at(0);
        line += text(entry("function", scalar(place, "function_id")), "name") + ' ';
      }
      line += sample.at("value").dump();
    }
    return lines;
  };
  EXPECT_THAT(stacks({}), UnorderedElementsAre("cpu", R"(parse main ["2","2000000"])",
                                               R"(write main ["1","1000000"])"));
  EXPECT_THAT(stacks({"--span", "save"}),
              UnorderedElementsAre("cpu", R"(parse main ["1","1000000"])"));
  EXPECT_THAT(stacks({"--view", "blocked"}),
              UnorderedElementsAre("delay", R"([blocked] ["1","2000000"])"));
}

TEST_F(Exports, CsvHasARowForEachRecordAndAColumnForEachField) {
  save(of_every_kind());
  export_as("csv");
  const Records rows = read_csv();
  const Records records = print("trace");
  for (const char* member : {"/time", "/kind", "/name", "/thread"}) {
    EXPECT_EQ(column(rows, member), column(records, member));
  }
  expect_members(those_with(rows, "name", "job").at(1),
                 R"({"duration_ns":"6000000", "fields.id":"-7", "fields.customer":"birch"})");
  expect_members(those_with(rows, "name", "query").at(0),
                 R"({"fields.big":"18446744073709551615", "fields.peer.port":"80", "fields.id":"",
                     "fields.sizes":"[1, 2]", "fields.hit":"true", "other":""})");
  expect_members(those_with(rows, "kind", "log").at(0), R"({"message":"retry 3"})");
  expect_members(those_with(rows, "kind", "sample").at(0), R"({"stack":"parse < main"})");
}

TEST_F(Exports, CsvTextIsNeverAFormulaAndNoFieldIsDropped) {
  Script script;
  script.on(43, "@thread")
      .event(0ms, "+name", Payload().text("a,\"b", kHostileText).text("k", " -1"));
  for (int key = 0; key < 200; ++key) {
    script.event(1ms, "wide", Payload().number("k" + std::to_string(key), key));
  }
  save(script);
  export_as("csv");
  expect_safe_on_a_terminal(read_file(work_folder() / "out"));
  const Records rows = read_csv();
  expect_members(rows.at(0), R"({"thread":"'@thread", "name":"'+name", "fields.k":"' -1",
                                 "fields.a,\"b":"'=1+1\",\\x1b[2J\\r\n\\x00\\xff"})");
  EXPECT_EQ(rows.back().at("other"), R"({"fields.k199":199})");
}

TEST_F(Exports, AFileIsPrivateAndAFailureLeavesTheOldOne) {
  save(rising_jobs(200));
  export_as("csv");
  const std::string whole = read_file(work_folder() / "out");
  EXPECT_EQ(status(work_folder() / "out").permissions(), std::filesystem::perms(0600));
  EXPECT_EQ(text_of({"export", "trace", "--format", "csv", "-o", "-"}), whole);

  const Outcome outcome = run({"bash", "-c", R"(ulimit -f 1; exec "$@")", "-", command_path(),
                               "export", "trace", "--format", "chrome", "-o", "out"});
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("File too large"));
  EXPECT_EQ(read_file(work_folder() / "out"), whole);
  EXPECT_EQ(output_of("ls -A", {}), "out\ntrace\n");
}

TEST_F(Exports, MistakesAreNamed) {
  save(rising_jobs(1));
  const Arguments csv{"export", "trace", "--format", "csv", "-o"};
  expect_refusal({"export", "trace", "-o", "out"}, 2, "--format perfetto|chrome");
  expect_refusal({"export", "trace", "--format", "xml", "-o", "out"}, 2, "'xml' is not one of");
  expect_refusal(join(csv, {"out", "--view", "alloc"}), 2, "only with --format pprof");
  expect_refusal(join(csv, {"nowhere/out"}), 1, "cannot write nowhere/out: No such file");
  expect_refusal(join(csv, {"."}), 1, "Is a directory");
  expect_refusal(join(csv, {"trace/metadata"}), 1, "would change the source");
  expect_refusal(join(csv, {"trace/lookback/classes"}), 1, "would change the source");
  expect_refusal({"export", "trace", "--format", "pprof", "-o", "out"}, 0, "--sample 999");
}

}  // namespace
}  // namespace lookback::testing
