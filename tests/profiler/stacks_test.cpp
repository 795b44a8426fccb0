// Samples have the right stacks, the right names and the right proportions.
#include "profiler/fixture.hpp"
#include "symbols/names.hpp"

namespace lookback::testing {
namespace {

const Names kSplitFunctions{"work::heavy", "work::medium", "work::light"};

struct Measured {
  std::string offset;
  double share = 0;
};

// What the program says of each of kSplitFunctions.
std::vector<Measured> split_in(const std::string& output) {
  std::vector<Measured> split(3);
  std::istringstream words(output);
  for (Measured& function : split) words >> function.offset >> function.share;
  return split;
}

class Stacks : public Profiler {
 protected:
  void SetUp() override { SKIP_WITHOUT_PERF(); }

  void expect_known_split(const std::string& path, const Names& functions = kSplitFunctions) const {
    const auto split =
        split_in(record({"--sample", "1999", "--sample-stack", "8k"}, {path, "25"}).out);
    const Records all = samples();
    for (std::size_t at = 0; at < 3; ++at) {
      EXPECT_NEAR(share_of(all, functions[at]), split[at].share, 3) << functions[at];
    }
  }

  void objcopy(const Arguments& arguments) const {
    ASSERT_EQ(run(join({"objcopy"}, arguments)).status, 0);
  }
};

TEST_F(Stacks, KnownSplitIsMeasuredWithAndWithoutFramePointers) {
  for (const char* name : {"split", "split_framed"}) {
    SCOPED_TRACE(name);
    expect_known_split(program(name));
    for (const Json& sample : inside(samples(), "work::medium")) {
      ASSERT_THAT(path_from(sample, "work::medium"),
                  ElementsAre("work::medium", "work::run", "main"));
      ASSERT_FALSE(sample.contains("truncated"));
    }
  }
}

TEST_F(Stacks, SplitAgreesWithPerfRecord) {
  if (!can_run("perf --version")) GTEST_SKIP() << "missing package: perf";
  if (!can_run("perf record -q -B -N --no-bpf-event -e cpu-clock:u -F 1999 -o perf.data " +
               program("split") + " 25")) {
    GTEST_SKIP() << "perf does not work here";
  }
  const std::string report =
      run({"perf", "report", "-i", "perf.data", "--stdio", "--sort", "symbol"}).out;
  record({"--sample", "1999", "--sample-stack", "8k"}, {program("split"), "25"});
  const Records all = samples();
  for (const std::string& function : kSplitFunctions) {
    const std::size_t name = report.find("[.] " + function);
    ASSERT_NE(name, std::string::npos) << report;
    EXPECT_NEAR(share_of(all, function), std::stod(report.substr(report.rfind('\n', name))), 3)
        << function;
  }
}

Names recursion_of(int depth) {
  Names frames{"work::bottom"};
  for (int at = 0; at <= depth; ++at) frames.emplace_back(at % 2 == 0 ? "work::even" : "work::odd");
  frames.emplace_back("main");
  return frames;
}

TEST_F(Stacks, Recursion500DeepIsWhole) {
  const Records deep = inside(sample({program("work"), "recurse", "500"}), "work::bottom");
  ASSERT_GT(deep.size(), 10U);
  for (const Json& each : deep) ASSERT_EQ(path_from(each, "work::bottom"), recursion_of(500));
}

TEST_F(Stacks, StackDeeperThanTheCopyIsMarkedAndRightAsFarAsItGoes) {
  const Outcome recorded =
      record({"--sample", "999", "--sample-stack", "2k"}, {program("work"), "recurse", "500"});
  EXPECT_THAT(recorded.err, HasSubstr("with a truncated stack"));
  const Records deep = inside(samples(), "work::bottom");
  ASSERT_GT(deep.size(), 10U);
  for (const Json& each : deep) {
    const Names path = path_from(each, "work::bottom");
    Names expected = recursion_of(500);
    expected.resize(std::clamp<std::size_t>(path.size(), 20, 400));
    ASSERT_EQ(path, expected);
    ASSERT_TRUE(each.value("truncated", false));
  }
  EXPECT_THAT(profile({"--folded"}), HasSubstr("[truncated];work::"));
}

TEST_F(Stacks, InlinedFramesHaveDemangledNamesFilesAndLines) {
  const Outcome recorded = record({"--sample", "999"}, {program("work"), "inline"});
  const Stack* const stack = find_frame("work::Box<long>::folded_in");
  ASSERT_NE(stack, nullptr);
  EXPECT_TRUE(stack->frame->inlined);
  const Frame& outer = *stack->caller->frame;
  EXPECT_EQ(outer.function, "work::Box<long>::open");
  EXPECT_FALSE(outer.inlined);
  EXPECT_EQ(fs::path(outer.file).filename(), "work.cpp");
  EXPECT_EQ(outer.line, std::stoul(recorded.out));
  EXPECT_TRUE(fs::equivalent(outer.module, program("work")));
}

TEST_F(Stacks, InlinedLocalFunctionHasItsScopeAlsoFromSplitDwarf) {
  for (const char* name : {"work", "work_dwo"}) {
    const Records working = inside(sample({program(name), "local"}), "work::use_local");
    EXPECT_GT(share_of(working, "work::Local::folded_in"), 80) << name;
  }
}

TEST_F(Stacks, AddressesAreStoredAsBuildIdAndOffset) {
  const auto split = split_in(record({"--sample", "999"}, {program("split"), "3"}).out);
  const Stack* const stack = find_frame("work::heavy");
  ASSERT_NE(stack, nullptr);
  EXPECT_LT(stack->frame->offset - std::stoul(split[0].offset, nullptr, 16), 256U);
  EXPECT_THAT(run({"readelf", "-n", program("split")}).out,
              HasSubstr("Build ID: " + std::string(stack->frame->build_id) + "\n"));
}

TEST_F(Stacks, StackGoesThroughASignalHandler) {
  const Records handled = inside(sample({program("work"), "signal"}), "work::handler");
  ASSERT_GT(handled.size(), 10U);
  for (const Json& each : handled) {
    ASSERT_THAT(path_from(each, "work::interrupted"), ElementsAre("work::interrupted", "main"));
  }
}

TEST_F(Stacks, ThreadsForksAndExecsAreFollowed) {
  const Records all = sample({program("work"), "family", program("split"), "2"});
  const Records thread = inside(all, "work::in_thread");
  const Records child = inside(all, "work::in_child");
  const Records after_exec = inside(all, "work::heavy");
  for (const Records& part : {thread, child, after_exec}) ASSERT_GT(part.size(), 5U);
  EXPECT_NE(thread.back()["tid"], thread.back()["pid"]);
  EXPECT_EQ(thread.back()["thread"], "worker");
  EXPECT_NE(child[0]["pid"], thread[0]["pid"]);
  EXPECT_EQ(child[0]["process"], "profiled_work");
  EXPECT_EQ(after_exec[0]["pid"], child[0]["pid"]);
  EXPECT_EQ(after_exec[0]["process"], "profiled_split");
}

TEST_F(Stacks, PluginLoadedInThePlaceOfAnotherHasItsOwnNames) {
  Names order;
  for (const Json& each :
       sample({program("work"), "plugins", program("first"), program("other"), program("first")})) {
    for (const char* name : {"first::inside", "other::inside"}) {
      if (is_in(each, name) && (order.empty() || order.back() != name)) order.emplace_back(name);
    }
  }
  EXPECT_THAT(order, ElementsAre("first::inside", "other::inside", "first::inside"));
}

TEST_F(Stacks, StrippedProgramIsNamedByTheOffsetsOfItsFunctions) {
  objcopy({"--strip-all", program("split"), "bare"});
  Names offsets;
  for (const Measured& each : split_in(run({"./bare", "1"}).out)) {
    offsets.push_back("bare+" + each.offset);
  }
  expect_known_split("./bare", offsets);
  for (const std::string& row : lines_of(profile({"--top", "1000"}))) {
    if (row.ends_with("  bare")) {
      // The stubs that lead to a library are named by relocations, which stripping leaves.
      EXPECT_THAT(row, ContainsRegex(" bare\\+0x|@plt "));
    }
  }
}

TEST_F(Stacks, SeparateDebugFileIsUsedOnlyIfItsBuildIdMatches) {
  objcopy({"--only-keep-debug", program("split"), "symbols"});
  objcopy({"--strip-all", "--add-gnu-debuglink=symbols", program("split"), "bare"});
  sample({"./bare", "3"});
  const Stack* const stack = find_frame("work::heavy");
  ASSERT_NE(stack, nullptr);
  EXPECT_EQ(fs::path(stack->frame->file).filename(), "split.cpp");

  objcopy({"--only-keep-debug", program("split_rebuilt"), "symbols"});
  sample({"./bare", "3"});
  EXPECT_THAT(profile({"--folded"}), AllOf(HasSubstr("bare+0x"), Not(HasSubstr("::heavy"))));
}

TEST_F(Stacks, TraceKeepsItsNamesWhenTheProgramIsRebuiltOrDeleted) {
  sample({install(program("split"), "app"), "3"});
  const std::string before = profile({"--by", "line"});
  EXPECT_THAT(before, HasSubstr("work::heavy"));
  install(program("split_rebuilt"), "app");
  EXPECT_EQ(profile({"--by", "line"}), before);
  fs::remove(work_folder() / "app");
  EXPECT_EQ(profile({"--by", "line"}), before);
}

TEST_F(Stacks, ProgramRebuiltBetweenTwoRunsOfOneRecordingHasTheNamesOfEach) {
  install(program("split"), "app");
  install(program("split_rebuilt"), "next");
  const Records all = sample({"/bin/sh", "-c", "./app 5 && mv next app && ./app 5"});
  const Records rebuilt = inside(all, "other::heavy");
  ASSERT_GT(rebuilt.size(), 10U);
  // The first file may be gone before the recorder hears of it, and then has only offsets.
  EXPECT_THAT(column(rebuilt, "/pid"), Each(rebuilt.back()["pid"]));
  EXPECT_THAT(column(inside(all, "work::heavy"), "/pid"), Each(Not(rebuilt.back()["pid"])));
}

TEST_F(Stacks, RunningProgramThatWasRebuiltKeepsItsOwnNames) {
  Child running = start({install(program("split"), "app"), "3", "pause"});
  running.read_line();
  install(program("split_rebuilt"), "app");
  const Records all = sample_the_rest(running);
  EXPECT_GT(share_of(all, "work::heavy"), 25);
  EXPECT_THAT(inside(all, "other::heavy"), IsEmpty());
}

TEST_F(Stacks, LoadedLibraryThatWasRebuiltNeverGetsTheNewNames) {
  Child running = start({program("work"), "held-plugin", install(program("first"), "plugin.so")});
  running.read_line();
  install(program("other"), "plugin.so");
  sample_the_rest(running);
  EXPECT_THAT(profile({"--folded"}), AllOf(HasSubstr("plugin.so+0x"), Not(HasSubstr("other::"))));
}

TEST_F(Stacks, GeneratedCodeIsNamedByItsMapFile) {
#ifndef __x86_64__
  GTEST_SKIP() << "the program generates x86-64 code";
#endif
  fs::remove(lines_of(record({"--sample", "999"}, {program("work"), "generate"}).out).at(0));
  const Records generated = inside(samples(), "script: count down");
  ASSERT_GT(generated.size(), 10U);
  EXPECT_GT(share_of(generated, "enter_generated"), 80);
  EXPECT_GT(share_of(generated, "work::generate_code"), 80);
  EXPECT_GT(share_of(generated, "main"), 80);

  write_file(work_folder() / "given", "");
  if (geteuid() != 0 || !can_run("chown 65534:65534 given")) return;
  const Outcome foreign = record({"--sample", "999"}, {program("work"), "generate", "65534"});
  fs::remove(lines_of(foreign.out).at(0));
  EXPECT_THAT(profile({}), AllOf(HasSubstr("[anonymous code]"), Not(HasSubstr("count down"))));
}

double whole_share(const Records& records) {
  const auto whole =
      std::ranges::count_if(records, [](const Json& each) { return !each.contains("truncated"); });
  return 100.0 * static_cast<double>(whole) / static_cast<double>(records.size());
}

TEST_F(Stacks, PythonScriptSpendsItsTimeInTheInterpreter) {
  const std::string python = "/usr/bin/python3";
  if (!fs::exists(python)) GTEST_SKIP() << "missing package: python3";
  const Records all = sample(
      {python, "-Sc", "import time\nwhile time.process_time() < 0.3: sum(i for i in range(9999))"});
  EXPECT_GT(share_of(all, "_PyEval_EvalFrameDefault"), 80);
  EXPECT_GT(share_of(all, "Py_BytesMain"), 80);
  EXPECT_GT(whole_share(all), 90);
}

TEST_F(Stacks, CompilerRunSpendsItsTimeInTheCompilerProper) {
  if (!can_run("g++ --version | grep -q 'Free Software'")) GTEST_SKIP() << "missing package: g++";
  write_file(work_folder() / "unit.cpp",
             "#include <map>\nint f(std::map<int, int> m) {return m[1];}");
  const Records all = sample({"g++", "-O2", "-c", "unit.cpp"});
  const Json processes = column(all, "/process");
  EXPECT_GT(std::count(processes.begin(), processes.end(), "cc1plus") * 2, std::ssize(all));
  EXPECT_GT(share_of(all, "c_parse_file"), 15);
  EXPECT_GT(share_of(all, "toplev::main"), 50);
}

TEST(Symbols, NamesAreAsAProgrammerWritesThem) {
  EXPECT_EQ(symbols::plain_name("_ZN2db5queryEi.cold"), "db::query");
  EXPECT_EQ(symbols::plain_name("parse.cold.1"), "parse");
  EXPECT_EQ(symbols::plain_name("main.coldStart"), "main.coldStart");
  EXPECT_EQ(symbols::plain_name("_ZNK2db5TableclEv"), "db::Table::operator()");
  EXPECT_EQ(symbols::plain_name("_Z3maxIiET_S0_S0_"), "max<int>");
  EXPECT_EQ(symbols::plain_name("_ZZ4mainE5count"), "main::count");
  EXPECT_EQ(symbols::plain_name("_ZN2db12_GLOBAL__N_15countE"), "db::count");
  EXPECT_EQ(symbols::plain_name("memcpy@@GLIBC_2.14"), "memcpy");
  EXPECT_EQ(symbols::plain_name("_Znot_mangled"), "_Znot_mangled");
}

}  // namespace
}  // namespace lookback::testing
