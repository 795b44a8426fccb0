#include <cstdlib>

#include "answers/readers.hpp"

namespace lookback::testing {
namespace {

Script with_awkward_values() {
  Script script;
  script.event(1ms, "keys",
               Payload().number("a.b", 1).number("a_b", 2).number("a[b", 3).number("c.d", 4));
  script.event(2ms, "empty", Payload().array<int>("none", {}).structure("nothing", Payload()));
  script.event(3ms, "nested",
               Payload().structure("in", Payload().number("x.y", 5).number("x_y", 6)));
  script.by_id(4ms, Kind::begin, "own", 9, Payload().number("_id", 7));
  return script.by_id(5ms, Kind::end, "own", 9);
}

TEST_F(Exports, PerfettoHasOnlySamplesOfCpuTimeAsSamples) {
  save(Script().sample(1ms, {"compute"}).sample(2ms, {"touch", "main"}, "page-faults", 1));
  export_as("perfetto");
  Records samples;
  Records events;
  for (const Json& packet : repeated(read_perfetto(), "packet")) {
    if (packet.contains("perf_sample")) samples.push_back(packet.at("timestamp").at(0));
    if (packet.contains("track_event")) events.push_back(packet.at("track_event").at(0));
  }
  EXPECT_EQ(samples, Records{std::to_string(samples::kMorning + 1'000'000)});
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(scalar(events[0], "type"), "INSTANT");
  const Records values = repeated(events[0], "debug_annotations");
  EXPECT_EQ(scalar(values.front(), "string_value"), "page-faults");
  EXPECT_EQ(column(repeated(values.back(), "array_values"), "/string_value/0"),
            parse_json(R"(["touch", "main"])"));
}

// One test, since the trace processor is slow to start.
TEST_F(Exports, PerfettosOwnTraceProcessorFindsEverythingAndNoFault) {
  if (std::getenv("PERFETTO_ENGINE") == nullptr) {  // NOLINT(concurrency-mt-unsafe): one thread
    GTEST_SKIP() << "PERFETTO_ENGINE is not set, as scripts/test sets it";
  }
  save(of_every_kind().sample(9500us, {"touch"}, "page-faults", 1), "all");
  save(with_awkward_values(), "awkward");
  export_as("perfetto", {"all", "awkward"});
  const Records answers = parse_records(output_of(
      R"(node "$@")",
      {ANSWERS_SOURCE_DIR "/tests/answers/trace_processor.cjs", "out",
       "select name from stats where value > 0 and severity != 'info'",
       R"(select printf('%s %d+%d at %d', name, (ts - trace_start()) / 1000, dur / 1000, depth)
          from slice where dur != 0 and name != 'own' order by ts, name)",
       R"(select printf('%s %g', name, value) from counter join track on track_id = track.id
          where name != 'cpu-clock')",
       R"(select frame.name from perf_sample
          join stack_profile_callsite site on callsite_id = site.id
          join stack_profile_frame frame on frame_id = frame.id order by ts)",
       R"(select key || '=' || display_value from slice join args using (arg_set_id)
          where name in ('keys', 'empty', 'nested', 'own') and key glob 'debug.*' order by 1)"}));
  ASSERT_EQ(answers.size(), 5);
  EXPECT_EQ(answers[0], Json::array());
  EXPECT_EQ(answers[1], parse_json(R"(["running 0+6000 at 0", "hung 2000+0 at 0",
      "job 3000+6000 at 0", "request 3000+4000 at 0", "request 4000+6000 at 0",
      "save 4000+1000 at 1", "blocked 6000+2000 at 0", "running 8000+2000 at 0"])"));
  EXPECT_EQ(answers[2], parse_json(R"(["depth 12", "depth 2.5"])"));
  EXPECT_EQ(answers[3], parse_json(R"(["parse", "parse", "write"])"));
  EXPECT_EQ(answers[4], parse_json(R"(["debug._id=9", "debug._id_2=7", "debug.a_b=2",
      "debug.a_b_2=1", "debug.a_b_3=3", "debug.c_d=4", "debug.in.x_y=6", "debug.in.x_y_2=5",
      "debug.none=[]", "debug.nothing={}"])"));
}

}  // namespace
}  // namespace lookback::testing
