// --probe, --usdt and `list --probes`.
#include "fixture.hpp"

namespace lookback::testing {
namespace {

class Probes : public WithProbes {
 protected:
  const std::string optimised_ = program("probed");
  const std::string plain_ = program("probed_plainly");

  [[nodiscard]] std::string stripped() const {
    EXPECT_EQ(run({"strip", "--strip-debug", "-o", "no dwarf", optimised_}).status, 0);
    return work_folder() / "no dwarf";
  }
};

TEST_F(Probes, ArgumentsAndResultHaveTheirTypesFromDwarf) {
  for (const std::string& path : {optimised_, plain_}) {
    record({"--probe", "price(count, item, colour, is_gift, shelf, far=seventh)"},
           {path, "values"});
    const Records begins = edges("price", "begin");
    ASSERT_THAT(begins, SizeIs(3)) << path;
    EXPECT_EQ(begins[0]["fields"], parse_json(R"({"count": 5, "item": "tea \"green\"",
        "colour": "red", "is_gift": true, "shelf": 65535, "far": -77})"));
    EXPECT_EQ(begins[1]["fields"], parse_json(R"({"count": -2, "item": null, "colour": "green",
        "is_gift": false, "shelf": 1, "far": 1099511627776})"));
    EXPECT_FALSE(begins[0].contains("truncated"));
    EXPECT_EQ(begins[2].value("truncated", false), true) << "its text is over a page long";
    EXPECT_EQ(column(edges("price", "end"), "/fields/result"), parse_json("[-15, 6, 0]"));
  }
}

TEST_F(Probes, RealIsReadFromMemoryAndRefusedInARegister) {
  record({"--probe", "shop::discount(rate, items)"}, {plain_, "values"});
  EXPECT_EQ(column(edges("shop::discount", "begin"), "/fields"),
            parse_json(R"([{"rate": 0.25, "items": 8}])"));
  EXPECT_THAT(refusal({"--probe", "discount(rate)"}, {optimised_, "values"}),
              HasSubstr("floating-point register"));
  record({"--probe", "discount(items)"}, {optimised_, "values"});
  EXPECT_EQ(column(edges("discount", "begin"), "/fields/items"), parse_json("[8]"));
  EXPECT_FALSE(edges("discount", "end").at(0).value("fields", Json::object()).contains("result"));
}

TEST_F(Probes, PrologueThatRealignsOrLeadsIntoALoopChangesNothing) {
  for (const std::string& path : {optimised_, plain_}) {
    record({"--probe", "aligned(number, text, ret:i64),counts_down(left)"}, {path, "prologues"});
    EXPECT_EQ(column(edges("aligned", "begin"), "/fields"),
              parse_json(R"([{"number": 42, "text": "hi"}])"));
    EXPECT_EQ(column(edges("counts_down", "begin"), "/fields/left"), parse_json("[3]"));
  }
}

TEST_F(Probes, FunctionThatPassesItsCallOnEndsAfterTheOther) {
  for (const std::string order : {"naps,only_forwards", "only_forwards,naps"}) {
    record({"--probe", order}, {optimised_, "shapes"});
    EXPECT_THAT(names_of(print("t", {"--events", order})),
                ElementsAre("only_forwards", "naps", "naps", "only_forwards"));
  }
}

TEST_F(Probes, WithoutDwarfArgumentsAreGivenByPosition) {
  const std::string path = stripped();
  EXPECT_THAT(refusal({"--probe", "price(item)"}, {path, "values"}), HasSubstr("item=arg0:str"));
  record({"--probe", "sale = shop::price(arg0:i32, item=arg1:str, arg6:i64, ret:i32)"},
         {path, "values"});
  EXPECT_EQ(edges("sale", "begin").at(0)["fields"],
            parse_json(R"({"arg0": 5, "item": "tea \"green\"", "arg6": -77})"));
  EXPECT_EQ(edges("sale", "end").at(0)["fields"]["result"], -15);
}

TEST_F(Probes, FunctionsAreFoundByGlobAsTemplatesAndInLibraries) {
  record({"--probe", "shop::*", "--probe", "libc:usleep(arg0:u32)"}, {optimised_, "values"});
  EXPECT_THAT(
      names_of(edges("shop::*", "end")),
      ::testing::UnorderedElementsAre("shop::price", "shop::price", "shop::price", "shop::discount",
                                      "shop::twice<double>", "shop::twice<int>"));
  record({"--probe", "usleep(arg0:u32),twice"}, {optimised_, "shapes"});
  EXPECT_EQ(column(edges("usleep", "begin"), "/fields/arg0"), parse_json("[30000]"));
  record({"--probe", optimised_ + ":depth_of"}, {"sh", "-c", optimised_ + " recursion; true"});
  EXPECT_THAT(edges("depth_of", "end"), SizeIs(201));
}

TEST_F(Probes, MistakesAreNamedBeforeTheCommandRuns) {
  for (const auto& [probe, cause] :
       std::map<std::string, std::string>{{"depht_of", "the nearest is 'depth_of'"},
                                          {"always_inlined", "is inlined wherever it is called"},
                                          {"price(cost)", "only (count, item, colour"},
                                          {"discount(pair)", "'pair' is no integer"},
                                          {"price(count:float)", "the type 'float'"},
                                          {"price(count", "unclosed bracket"},
                                          {"libnone:price", "neither a file"},
                                          {"memcpy", "several versions"},
                                          {"adds_atomically", "has a prefix"},
                                          {"one=naps,naps", "is probed already"},
                                          {"libc:*", "the most is"},
                                          {"", "names nothing"}}) {
    EXPECT_THAT(refusal({"--probe", probe}, {optimised_, "values"}), HasSubstr(cause));
  }
}

TEST_F(Probes, RecursionOnSeveralThreadsIsCountedExactly) {
  record({"--probe", "depth_of(levels)"}, {optimised_, "threads"});
  const Records ends = edges("depth_of", "end");
  EXPECT_THAT(ends, SizeIs(1000));
  EXPECT_THAT(edges("depth_of", "begin"), SizeIs(1000));
  EXPECT_TRUE(
      std::ranges::all_of(ends, [](const Json& end) { return end.contains("duration_ns"); }));
}

TEST_F(Probes, ChildKeepsThemWhenItsSiblingsEnd) {
  record({"--probe", "handle"}, {optimised_, "forks"});
  EXPECT_THAT(edges("handle", "end"), SizeIs(8 * 9 / 2 * 5));
}

TEST_F(Probes, ExceptionAndLongjmpPassUnharmedAndEndTheirSpans) {
  for (const std::string& path : {optimised_, plain_}) {
    EXPECT_EQ(record({"--probe", "passes_on,fails,jumps"}, {path, "leaps"}).out,
              "caught\ncaught\ndone 0\n");
    for (const std::string name : {"passes_on", "fails", "jumps"}) {
      const Json left{{"left_by", name == "jumps" ? "longjmp" : "exception"}};
      EXPECT_EQ(column(edges(name, "end"), "/fields"),
                Json({{{"result", 0}}, left, {{"result", 2}}, left}))
          << name;
    }
  }
}

TEST_F(Probes, FibersReturnOutOfTurn) {
  record({"--probe", "yields(fiber)"}, {optimised_, "fibers"});
  const Records all = print("t", {"--events", "yields"});
  ASSERT_EQ(column(all, "/kind"), parse_json(R"(["begin", "begin", "end", "end"])"));
  EXPECT_EQ(all[2]["fields"]["result"], 100);
  EXPECT_EQ(all[2]["duration_ns"],
            all[2]["time_ns"].get<std::int64_t>() - all[0]["time_ns"].get<std::int64_t>());
}

TEST_F(Probes, TailCallsSwitchesAndInliningAreToldApart) {
  const Outcome recorded = record(
      {"--probe", "only_forwards,may_forward,chooses,sometimes_inlined"}, {optimised_, "shapes"});
  EXPECT_GE(edges("only_forwards", "end").at(0)["duration_ns"], 30'000'000);
  EXPECT_EQ(column(edges("chooses", "end"), "/fields/result"),
            parse_json("[10, 11, 12, 13, 14, 15, -1]"));
  const Records ends = edges("may_forward", "end");
  ASSERT_THAT(ends, SizeIs(2));
  // A compiler may make the jump a conditional one, which is followed to its end.
  EXPECT_EQ(ends[1]["fields"],
            recorded.err.find("may_forward may end by jumping to depth_of") != std::string::npos
                ? Json({{"left_by", "tail_call"}})
                : Json({{"result", 1}}));
  EXPECT_THAT(recorded.err, HasSubstr("sometimes_inlined is also inlined in 1 place"));
}

TEST_F(Probes, HotOneIsWarnedOfAndCountedAsBpftraceCounts) {
  EXPECT_THAT(record({"--probe", "handle"}, {optimised_, "hot"}).err,
              HasSubstr("the probe on handle is hit about"));
  EXPECT_EQ(parse_json(lookback({"stats", "t", "--json"}).out)["spans"].at(0)["count"], 20'000);
  if (!has_program("bpftrace")) return;
  // Its probe is hit by every process that runs the file, so other tests must not share that.
  const std::string own = work_folder() / "own_copy";
  std::filesystem::copy_file(optimised_, own);
  EXPECT_THAT(run({"bpftrace", "-e", "uprobe:" + own + ":_Z6handlei { @calls = count(); }", "-c",
                   own + " hot"})
                  .out,
              HasSubstr("@calls: 20000"));
}

TEST_F(Probes, KilledRecorderLeavesTheProgramAsItWas) {
  Child subject = start_subject(optimised_);
  Child recorder = attach(subject, {"--probe", "naps,passes_on", "--usdt", "shop:*"});
  EXPECT_EQ(play(subject, "orders"), "done 1");
  subject.write_line("requests");
  const std::string group = "_" + recorder.pid_text() + "/";
  recorder.kill();
  subject.read_line();
  EXPECT_EQ(play(subject, "leaps"), "done 0") << "the semaphore is still raised";
  EXPECT_EQ(subject.finish().status, 0);
  record({"--probe", "naps"}, {optimised_, "shapes"});
  EXPECT_THAT(
      run({"unshare", "-m", "sh", "-c",
           "mount -t tracefs none /sys/kernel/tracing; cat /sys/kernel/tracing/uprobe_events"})
          .out,
      Not(HasSubstr(group)));
}

TEST_F(Probes, OnlyTheTargetIsProbedEvenIfItsFileIsGone) {
  std::filesystem::copy_file(optimised_, work_folder() / "gone");
  Child subject = start_subject("./gone");
  Child other = start_subject("./gone");
  std::filesystem::remove(work_folder() / "gone");
  Child recorder = attach(subject, {"--probe", "handle(id)", "--usdt", "order"});
  EXPECT_EQ(play(other, "requests"), "done 0");
  EXPECT_EQ(play(subject, "requests"), "done 1");
  stop(recorder);
  EXPECT_THAT(column(edges("handle", "end"), "/pid"), AllOf(SizeIs(20), Each(subject.pid())));
}

TEST_F(Probes, UsdtHasArgumentsAndItsSemaphoreAndMakesSpans) {
  for (const std::string& path : {optimised_, plain_}) {
    record({"--usdt", "shop:*,shop:order(id=arg0, item=arg1:str, arg2)"}, {path, "orders"});
    EXPECT_EQ(column(edges("shop:order", "event"), "/fields"), parse_json(R"([
        {"id": -1, "item": "item -1", "arg2": 42}, {"id": 0, "item": "item 0", "arg2": 42},
        {"id": 1, "item": "item 1", "arg2": 42}])"));
    EXPECT_EQ(column(edges("shop:paid", "event"), "/fields/arg0"), parse_json("[-1, 0, 1]"));
  }
  const Json spans = parse_json(
      lookback({"stats", "t", "--json", "--pair", "sale=shop:order,shop:paid"}).out)["spans"];
  EXPECT_EQ(spans.at(0)["count"], 3);
  EXPECT_THAT(refusal({"--usdt", "shop:ordre"}, {optimised_, "orders"}),
              HasSubstr("the nearest is 'shop:order'"));
  EXPECT_THAT(refusal({"--usdt", "shop:paid(arg1)"}, {optimised_, "orders"}),
              HasSubstr("It has 1 argument"));
}

TEST_F(Probes, WatchHoldsTheEvidenceUntilASlowCall) {
  Child subject = start_subject(optimised_);
  Child watcher = attach({"watch", subject.pid_text(), "--probe", "handle(id)", "--waits",
                          "--sample", "999", "--syscalls", "--filter", "duration > 29ms && id == 7",
                          "--events", "handle", "--after", "10ms", "--count", "1", "-o", "slow"});
  play(subject, "recursion");
  EXPECT_TRUE(std::filesystem::is_empty(work_folder() / "slow"));
  play(subject, "requests");
  const Outcome watched = watcher.wait();
  EXPECT_EQ(watched.out, "slow/incident-0001\n") << watched;
  EXPECT_THAT(verdict("handle", "slow/incident-0001"),
              ContainsRegex("waited .* in clock_nanosleep, called from naps"));
}

TEST_F(Probes, WatchWithLittleMemoryStillHasTheBeginOfItsMatch) {
  const Outcome watched =
      lookback({"watch", "-o", "slow", "--probe", "main,handle", "--events", "main", "--filter",
                "duration > 0ns", "--after", "1ms", "--memory", "16k", "--", optimised_, "long"});
  EXPECT_THAT(watched.err, HasSubstr("the memory held only")) << watched;
  EXPECT_THAT(verdict("main", "slow/incident-0001"), HasSubstr("This main took"));
}

TEST_F(Probes, WatchRunsACommandAndPairsEvents) {
  const Outcome watched =
      lookback({"watch", "-o", "slow", "--usdt", "shop:*", "--pair", "sale=shop:order,shop:paid",
                "--events", "sale", "--filter", "duration > 0ns && arg0 == 1", "--exec",
                "echo saved", "--", optimised_, "orders"});
  EXPECT_EQ(watched.status, 0) << watched;
  EXPECT_THAT(watched.out, HasSubstr("saved slow/incident-0001"));
  EXPECT_THAT(edges("sale", "end", "slow/incident-0001"), SizeIs(3));
}

using ProbeLists = Attach;

TEST_F(ProbeLists, ShowWhatAFileOrAProcessHas) {
  const Child subject = start_subject(program("probed"));
  for (const std::string& target : {program("probed"), subject.pid_text()}) {
    EXPECT_THAT(
        lookback({"list", "--probes", target}).out,
        AllOf(ContainsRegex("--usdt +attach_probed +shop:order\\(arg0:i32, arg1:u64, arg2:i32\\)"),
              ContainsRegex("--probe +attach_probed +shop::price\\(count, item, colour")));
    const Json found = parse_json(lookback({"list", target, "--probes", "usleep", "--json"}).out);
    EXPECT_THAT(found.at("file").get<std::string>(), HasSubstr("libc"));
  }
}

TEST_F(ProbeLists, RecordingOfNothingPointsAtTheProbesThatThereAre) {
  EXPECT_THAT(record({}, {program("probed"), "orders"}).err,
              HasSubstr("--usdt 'shop:*' records them"));
  const Child subject = start_subject(program("probed"));
  EXPECT_THAT(lookback({"record", "--pid", subject.pid_text()}).err,
              HasSubstr("has 2 USDT probes"));
  write_file(work_folder() / "empty", "01234567");
  ASSERT_EQ(
      run({"objcopy", "--add-section", "lttng_ust_tracepoints=empty", program("blocking"), "old"})
          .status,
      0);
  EXPECT_THAT(record({}, {"./old", "none"}).err, HasSubstr("has LTTng's tracepoints"));
  EXPECT_THAT(record({}, {program("blocking"), "none"}).err, Not(HasSubstr("probe")));
}

}  // namespace
}  // namespace lookback::testing
