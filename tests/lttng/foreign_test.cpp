// Other tools' CTF traces as a source.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <random>

#include <lookback/reader.hpp>

#include "lttng/babeltrace.hpp"
#include "lttng/fixture.hpp"
#include "lttng/made_trace.hpp"

namespace lookback::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Records of equal time keep their order only within a thread and a channel.
Records by_thread(Records records) {
  std::stable_sort(records.begin(), records.end(), [](const Json& a, const Json& b) {
    const auto writer = [](const Json& of) {
      return std::tuple(of.value("pid", 0), of.value("tid", 0), of.value("channel", ""));
    };
    return writer(a) < writer(b);
  });
  return records;
}

// One event class, with the kinds of field that CTF 1.8 lacks.
std::string ctf_2_metadata() {
  const Json fragments = parse_json(R"([
    {"type": "preamble", "version": 2},
    {"type": "clock-class", "id": "wall", "frequency": 1000000000, "origin": "unix-epoch"},
    {"type": "data-stream-class", "default-clock-class-id": "wall",
     "packet-context-field-class": {"type": "structure", "member-classes": [
       {"name": "begin", "field-class": {"type": "fixed-length-unsigned-integer", "length": 64,
        "byte-order": "little-endian", "roles": ["default-clock-timestamp"]}}]},
     "event-record-header-field-class": {"type": "structure", "member-classes": [
       {"name": "time", "field-class": {"type": "fixed-length-unsigned-integer", "length": 64,
        "byte-order": "little-endian", "roles": ["default-clock-timestamp"]}}]}},
    {"type": "event-record-class", "name": "photo",
     "payload-field-class": {"type": "structure", "member-classes": [
       {"name": "has", "field-class":
        {"type": "fixed-length-boolean", "length": 8, "byte-order": "little-endian"}},
       {"name": "maybe", "field-class": {"type": "optional",
        "selector-field-location": {"origin": "event-record-payload", "path": ["has"]},
        "field-class": {"type": "variable-length-unsigned-integer"}}},
       {"name": "bits", "field-class":
        {"type": "fixed-length-bit-array", "length": 8, "byte-order": "little-endian"}},
       {"name": "image", "field-class": {"type": "static-length-blob", "length": 2}}]}}])");
  std::string text;
  for (const Json& fragment : fragments) text += '\x1E' + fragment.dump() + '\n';
  return text;
}

class ForeignTrace : public BesideLttng {
 protected:
  // Also for a copy that `snapshot` makes.
  Records expect_read_as_by_babeltrace(const std::string& trace) {
    SCOPED_TRACE(trace);
    Records records = print(trace);
    expect_same_as_babeltrace(records, run(babeltrace_command(trace)));
    succeeded(lookback({"snapshot", trace, "-o", "copy", "--force"}));
    EXPECT_TRUE(by_thread(print("copy")) == by_thread(records));
    succeeded(run({"babeltrace2", "--output-format=dummy", "copy"}));
    return records;
  }

  // Two streams of three events, whose field says when they were.
  void write_two_streams(const std::string& name) const {
    const auto stream = [](int cpu) {
      std::string events;
      for (int time = cpu; time < 6; time += 2) events += MadeTrace::event(0, time, time, "text");
      return MadeTrace::packet(cpu, 0, 6, events);
    };
    MadeTrace{{{"tick", "i32 n; string text;"}}}.write(work_folder() / name,
                                                       {stream(0), stream(1)});
  }

  void expect_refused(const std::string& trace, const std::string& cause) const {
    const Outcome outcome = lookback({"print", trace});
    EXPECT_EQ(outcome.status, 1) << outcome;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(lines_of(outcome.err).size(), 1U) << outcome.err;
  }

  // A thread runs on CPU 1, blocks inside a request for 300 ns, and is pre-empted for 50 ns.
  void write_session() const {
    const auto change = [](int time, int from, int state, int to) {
      return MadeTrace::event(0, time, from == 0 ? "idle" : "worker", from, state, "worker", to);
    };
    const MadeTrace kernel{
        .events = {{"sched_switch",
                    "string prev_comm; i32 prev_tid; i32 prev_state; string next_comm; "
                    "i32 next_tid;"},
                   {"syscall_entry_read", "i32 fd;"}},
        .domain = "kernel"};
    kernel.write(work_folder() / "session/kernel",
                 {MadeTrace::packet(1, 0, 900,
                                    change(10, 0, 0, 43) + MadeTrace::event(1, 150, 5) +
                                        change(200, 43, 1, 0) + change(500, 0, 0, 43) +
                                        change(600, 43, 256, 44) + change(650, 44, 0x402, 43)) +
                  MadeTrace::packet(1, 900, 1000, MadeTrace::event(1, 950, 6), 2)});
    MadeTrace{{{"app:start"}, {"app:done"}}, "i32 vpid; i32 vtid;"}.write(
        work_folder() / "session/ust/uid/0/64-bit",
        {MadeTrace::packet(1, 0, 900,
                           MadeTrace::event(0, 100, 41, 43) + MadeTrace::event(1, 800, 41, 43))});
  }
};

TEST_F(ForeignTrace, LttngsOwnIsReadAsByBabeltrace) {
  if (const auto why = why_no_lttng()) GTEST_SKIP() << *why;
  const std::string trace = lttng_trace_of_every_macro({"vpid", "vtid", "procname"});
  const Records records = expect_read_as_by_babeltrace(trace);
  // A saved trace escapes the text "(null)", to tell it from a null string.
  const auto after_null = [this](const std::string& folder) {
    std::vector<std::string> lines = babeltrace_payloads(folder);
    for (std::string& line : lines) line.erase(0, line.find(')') + 1);
    return lines;
  };
  EXPECT_EQ(after_null("copy"), after_null(trace));
  const Json first = only(records, "modern:first");
  EXPECT_EQ(first["level"], "error");
  EXPECT_EQ(first["pid"], first["context"]["vpid"]);
  EXPECT_EQ(first["tid"], first["context"]["vtid"]);
  EXPECT_EQ(first["thread"], "every_macro");
}

TEST_F(ForeignTrace, BarectfsIsReadAsByBabeltrace) {
  if (run({"sh", "-c", "command -v barectf"}).status != 0)
    GTEST_SKIP() << "missing package: python3-barectf";
  std::filesystem::create_directory(work_folder() / "board");
  succeeded(
      run({"barectf", "generate", "--metadata-dir=board", kProgramSources + "/barectf.yaml"}));
  succeeded(
      run({C_COMPILER, "-I.", "barectf.c", kProgramSources + "/barectf_main.c", "-o", "main"}));
  succeeded(run({"./main"}));
  const Totals accounts(expect_read_as_by_babeltrace("board"));
  EXPECT_GT(accounts.lost, 0U);
  EXPECT_EQ(accounts.written(), 60U);
}

TEST_F(ForeignTrace, FurtherTracesAreReadAsByBabeltrace) {
  const char* const folder = std::getenv("LOOKBACK_TEST_TRACES");
  if (folder == nullptr) GTEST_SKIP() << "set LOOKBACK_TEST_TRACES to a folder of traces";
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (entry.is_directory()) expect_read_as_by_babeltrace(std::filesystem::absolute(entry));
  }
}

TEST_F(ForeignTrace, StructuresVariantsAndListsKeepTheirShapes) {
  const MadeTrace trace{{{"shape", R"(
    enum : i32 { number = -1, text = 1 ... 5, point = 6 } tag;
    variant <tag> { i32 number; string text; struct { i32 x; i32 y; } point; } value;
    u32 count;
    struct { string name; struct { i32 grid[2][1]; } inner; } items[count];
    i32 apart[count];
    struct { } nothing;)"}}};
  trace.write(
      work_folder() / "trace",
      {MadeTrace::packet(0, 0, 9,
                         MadeTrace::event(0, 1, -1, -7, 0) +
                             MadeTrace::event(0, 1, 3, "hi", 2, "a", 1, 2, "b", 3, 4, 8, 9) +
                             MadeTrace::event(0, 3, 6, 10, 20, 0))});
  const Records records = expect_read_as_by_babeltrace("trace");
  EXPECT_EQ(column(records, "/fields/value"), parse_json(R"([-7, "hi", {"x": 10, "y": 20}])"));
  EXPECT_EQ(records.at(1)["fields"]["items"][1],
            parse_json(R"({"name": "b", "inner": {"grid": [[3], [4]]}})"));
  EXPECT_THAT(succeeded(lookback({"print", "trace", "--filter", "value.y == 20 || count == 2"})),
              ::testing::ContainsRegex(R"(items=\[\{name="a".*value=\{x=10, y=20\})"));
}

TEST_F(ForeignTrace, EndlessVarietyOfShapesBecomesText) {
  std::string events;
  for (int count = 1; count <= 500; ++count) {
    events += MadeTrace::event(0, count, count) + std::string(static_cast<unsigned>(count), '\0');
  }
  MadeTrace{{{"names", "u32 count; string names[count];"}}}.write(
      work_folder() / "trace",
      {MadeTrace::packet(0, 0, 999, events + MadeTrace::event(0, 501, 2, "a", "b"))});
  const Records records = print("trace", {"--last", "2"});
  EXPECT_THAT(records.at(0)["fields"]["names"].get<std::string>(),
              ::testing::StartsWith(R"(["", "", )"));
  EXPECT_EQ(records.at(1)["fields"]["names"], parse_json(R"(["a", "b"])"));
}

TEST_F(ForeignTrace, WithoutAClockEventsAreCounted) {
  MadeTrace{.events = {{"step", "i32 n;"}}, .has_clock = false}.write(work_folder() / "trace",
                                                                      {packed(0, 7, 0, 8, 0, 9)});
  const Records records = expect_read_as_by_babeltrace("trace");
  EXPECT_EQ(column(records, "/time_ns"), parse_json("[0, 1, 2]"));
  EXPECT_EQ(column(records, "/tid"), parse_json("[0, 0, 0]"));
  EXPECT_THAT(lookback({"print", "trace"}).err, HasSubstr("has no clock"));
}

TEST_F(ForeignTrace, SelectionsApply) {
  write_two_streams("trace");
  EXPECT_EQ(column(print("trace", {"--since=1ns", "--until=-1ns", "--filter", "cpu_id == 1"}),
                   "/fields/n"),
            parse_json("[1, 3]"));
}

TEST_F(ForeignTrace, SchedSwitchGivesStatesAndThreads) {
  write_session();
  const Records records = expect_read_as_by_babeltrace("session");
  const Records states = print(
      "session", {"--events", "-*,lookback.sched", "--filter", "pid == 41", "--until", "700ns"});
  EXPECT_EQ(column(states, "/time_ns"), parse_json("[10, 200, 500, 600, 650]"));
  EXPECT_EQ(column(states, "/state"),
            parse_json(R"(["running", "blocked", "running", "preempted", "running"])"));
  // The second call comes among lost events, which may hide a switch.
  const Records calls = named(records, "syscall_entry_read");
  EXPECT_EQ(column(calls, "/tid"), parse_json("[43, 0]"));
  EXPECT_EQ(calls.at(0)["pid"], 41);
  EXPECT_EQ(calls.at(0)["thread"], "worker");
}

TEST_F(ForeignTrace, SystemCallsBecomeTheSpansThatRecordWrites) {
  const MadeTrace kernel{
      .events = {{"syscall_entry_openat", "i32 dfd; string filename; i32 flags;"},
                 {"syscall_exit_openat", "i32 ret;"},
                 {"syscall_entry_newfstat", "i32 fd;"},
                 {"syscall_exit_newfstat", "i32 ret;"}},
      .context = "i32 pid; i32 tid;",
      .domain = "kernel"};
  kernel.write(work_folder() / "kernel",
               {MadeTrace::packet(1, 0, 900,
                                  MadeTrace::event(3, 50, 41, 43, 0) +
                                      MadeTrace::event(0, 100, 41, 43, -100, "/no/file", 2) +
                                      MadeTrace::event(2, 200, 41, 44, 5) +
                                      MadeTrace::event(1, 400, 41, 43, -2) +
                                      MadeTrace::event(3, 450, 41, 44, 0))});
  const Records spans = print("kernel", {"--events", "syscall.*"});
  EXPECT_THAT(names_of(spans), ::testing::ElementsAre("syscall.openat", "syscall.fstat",
                                                      "syscall.openat", "syscall.fstat"));
  EXPECT_EQ(column(spans, "/fields"), parse_json(R"([{"path": "/no/file", "flags": 2}, {"fd": 5},
      {"result": -2, "error": "ENOENT"}, {"result": 0}])"));
  EXPECT_EQ(column(spans, "/duration_ns"), parse_json("[null, null, 300, 250]"));
  EXPECT_EQ(print("kernel", {"--events", "syscall_*"}).size(), 5U);
}

TEST_F(ForeignTrace, StatsAndExplainWorkOnOldInstrumentation) {
  write_session();
  const Arguments pair{"--pair", "request=app:start,app:done"};
  const Json stats = parse_json(succeeded(lookback(join({"stats", "session", "--json"}, pair))));
  EXPECT_EQ(stats["lost"], 2);
  EXPECT_EQ(stats["spans"].at(0)["max_ns"], 700);
  const Json states = parse_json(succeeded(
      lookback(join({"explain", "session", "request", "--json"}, pair))))["span"]["states"];
  EXPECT_EQ(states["running_ns"], 350);
  EXPECT_EQ(states["blocked_ns"], 300);
  EXPECT_EQ(states["preempted_ns"], 50);
}

TEST_F(ForeignTrace, ExportAndReportTakeIt) {
  write_session();
  const auto written = [this](const Arguments& verb) {
    succeeded(lookback(join(verb, {"session", "--pair", "request=app:start,app:done"})));
    return read_file(work_folder() / verb.back());
  };
  const Json chrome = parse_json(written({"export", "--format", "chrome", "-o", "out.json"}));
  const Records spans = named(chrome.at("traceEvents"), "request");
  ASSERT_FALSE(spans.empty());
  EXPECT_EQ(spans[0]["tid"], 43);
  EXPECT_THAT(written({"export", "--format", "perfetto", "-o", "out.pftrace"}),
              HasSubstr("syscall_entry_read"));
  EXPECT_THAT(written({"report", "-o", "out.html"}), HasSubstr("</html>"));
}

TEST_F(ForeignTrace, ReaderLibraryTakesItAndLeavesNoChild) {
  write_session();
  {
    Reader reader = Reader::open((work_folder() / "session").string(),
                                 {.filter = "duration > 0ns", .pair = {"app:start,app:done"}});
    const Record* const end = reader.next();
    ASSERT_NE(end, nullptr);
    EXPECT_EQ(end->duration, Duration(700));
  }
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST_F(ForeignTrace, SignalThatTheCallerHandlesDoesNotEndTheReading) {
  constexpr int kEvents = 20'000;  // more than a pipe holds, so the decoder is still at work
  std::string events;
  for (int time = 0; time < kEvents; ++time) events += MadeTrace::event(0, time, time);
  const std::filesystem::path trace = work_folder() / "trace";
  MadeTrace{{{"tick", "i32 n;"}}}.write(trace, {MadeTrace::packet(0, 0, kEvents, events)});
  const auto read_in_a_group_of_its_own = [&] {
    if (setpgid(0, 0) != 0) std::_Exit(2);
    std::signal(SIGINT, [](int /*number*/) {});
    Reader reader = Reader::open(trace.string());
    kill(-getpid(), SIGINT);
    int count = 0;
    while (reader.next() != nullptr) ++count;
    std::_Exit(count == kEvents && reader.damage().empty() ? 0 : 1);
  };
  EXPECT_EXIT(read_in_a_group_of_its_own(), ::testing::ExitedWithCode(0), "");
}

TEST_F(ForeignTrace, BrokenOneIsRefusedWithTheCause) {
  write_two_streams("trace");
  const std::filesystem::path trace = work_folder() / "trace";
  const std::string stream = read_file(trace / "stream_1");
  write_file(trace / "stream_1", stream.substr(0, stream.size() - 3));
  expect_refused("trace", "trace is damaged or cut short");
  expect_refused("trace/stream_0", "name its folder");
  write_file(trace / "metadata", "/* CTF 1.8 */\n\ntrace { oops };");
  expect_refused("trace", "line 3");
  write_file(trace / "metadata", "");
  expect_refused("trace", "trace/metadata is empty");
  std::filesystem::remove(trace / "metadata");
  expect_refused("trace", "no file named 'metadata'");
}

TEST_F(ForeignTrace, TooFewDescriptorsAreNamedAndAreNoDamage) {
  // The library keeps a stream's file open only while it has events left to decode.
  std::string events;
  for (int time = 0; time < 100; ++time) events += MadeTrace::event(0, time, time);
  MadeTrace{{{"tick", "i32 n;"}}}.write(work_folder() / "trace",
                                        std::vector(60, MadeTrace::packet(0, 0, 100, events)));
  const Outcome outcome = run({"prlimit", "--nofile=40", command_path(), "print", "trace"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("the limit is 40 open files"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("damaged")));
  EXPECT_EQ(lines_of(succeeded(run({"prlimit", "--nofile=40:100", command_path(), "print", "trace",
                                    "--json"})))
                .size(),
            6000U);
}

// Which half runs depends on the machine's libbabeltrace2.
TEST_F(ForeignTrace, Ctf2IsReadOrElseTheWayToCtf1IsNamed) {
  const std::filesystem::path trace = work_folder() / "trace";
  std::filesystem::create_directory(trace);
  write_file(trace / "metadata", ctf_2_metadata());
  write_file(trace / "stream", packed(std::uint64_t{0}) +
                                   packed(std::uint64_t{5}, true, '\7', '\x81', '\x89', 'P') +
                                   packed(std::uint64_t{9}, false, '\0', '\0', '\1'));
  if (succeeded(run({"babeltrace2", "--version"})).starts_with("Babeltrace 2.0")) {
    expect_refused("trace", "lttng create --trace-format=ctf-1.8");
    write_file(trace / "metadata", packed(0x75D11D57) + std::string(31, '\0') + '\2');
    expect_refused("trace", "is a CTF 2 trace");
    return;
  }
  const Records records = print("trace");
  EXPECT_EQ(column(records, "/time_ns"), parse_json("[5, 9]"));
  EXPECT_EQ(column(records, "/fields"), parse_json(R"([
    {"has": true, "maybe": 7, "bits": 129, "image": "8950"},
    {"has": false, "maybe": null, "bits": 0, "image": "0001"}])"));
}

TEST_F(ForeignTrace, SavedLabelsStayWithinWhatTraceCompassReads) {
  MadeTrace{{{"state", R"(
    enum : integer { size = 64; align = 8; } {
      low = 1, wide = 2 ... 9223372036854775809, high = 18446744073709551615 } u;
    enum : integer { size = 64; align = 8; signed = true; } {
      least = -9223372036854775808, rest = -9223372036854775807 ... 0 } s;)"}}}
      .write(work_folder() / "trace",
             {MadeTrace::packet(0, 0, 9, MadeTrace::event(0, 1, UINT64_MAX, INT64_MIN))});
  succeeded(lookback({"snapshot", "trace", "-o", "copy"}));
  EXPECT_THAT(read_file(work_folder() / "copy/metadata"),
              AllOf(HasSubstr(R"("low" = 1)"), HasSubstr(R"("wide" = 2 ... 9223372036854775807)"),
                    HasSubstr(R"("rest" = -9223372036854775807 ... 0)"),
                    Not(HasSubstr(R"("high")")), Not(HasSubstr(R"("least")"))));
  EXPECT_EQ(only(print("copy"), "state")["fields"], parse_json(R"({"u": "high", "s": "least"})"));
}

TEST_F(ForeignTrace, DamagedStreamLeavesTheOthersWhole) {
  write_two_streams("trace");
  const std::string first = MadeTrace::event(0, 1, 1, "text");
  for (const std::string& bad : {MadeTrace::event(9, 3, 3, ""), MadeTrace::event(0, 0, 3, "")}) {
    write_file(work_folder() / "trace/stream_1", MadeTrace::packet(1, 0, 6, first + bad));
    const Outcome outcome = lookback({"print", "trace", "--json"});
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(column(parse_records(outcome.out), "/fields/n"), parse_json("[0, 1, 2, 4]"));
    EXPECT_THAT(outcome.err, HasSubstr("stream_1 is damaged after 1 event,"));
  }
}

TEST_F(ForeignTrace, LengthThatWouldExhaustMemoryIsDamage) {
  if (IS_SANITIZED) GTEST_SKIP() << "the sanitizer's allocator has limits of its own";
  std::string events;
  for (int time = 0; time < 99; ++time) events += MadeTrace::event(0, time, 1, time);
  MadeTrace{{{"row", "u32 count; i32 cells[count];"}}}.write(
      work_folder() / "trace",
      {MadeTrace::packet(0, 0, 100, events + MadeTrace::event(0, 99, 0x3FFF'FFFF))});
  const Outcome outcome = lookback({"print", "trace", "--json"});
  EXPECT_EQ(outcome.status, 3) << outcome;
  EXPECT_GT(parse_records(outcome.out).size(), 80U);
  EXPECT_THAT(outcome.err, HasSubstr("damaged"));
}

TEST_F(ForeignTrace, FlippedBytesNeverCrashTheCommand) {
  write_session();
  std::mt19937 random(8);
  for (const char* const name : {"metadata", "stream_0"}) {
    const std::filesystem::path file = work_folder() / "session/kernel" / name;
    const std::string sound = read_file(file);
    for (int trial = 0; trial < 15; ++trial) {
      std::string bytes = sound;
      bytes[random() % bytes.size()] ^= static_cast<char>(1 << random() % 8);
      write_file(file, bytes);
      const Outcome outcome = lookback({"print", "session", "--json"});
      EXPECT_THAT(outcome.status, ::testing::AnyOf(0, 1, 3)) << outcome;
      EXPECT_EQ(outcome.err.empty(), outcome.status == 0) << outcome;
      EXPECT_NO_THROW((void)parse_records(outcome.out));
    }
    write_file(file, sound);
  }
}

}  // namespace
}  // namespace lookback::testing
