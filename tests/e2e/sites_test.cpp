// A call site neither hurts its host nor records a wrong value: in plugins, fibers and coroutines,
// in C, and with musl.
#include <map>

#include "e2e/toolchain.hpp"

namespace lookback::testing {
namespace {

class Sites : public WithCompiler {
 protected:
  void expect_arrays_recorded(const Records& records) {
    EXPECT_EQ(only(records, "record_arrays")["fields"], parse_json(R"({"full": "WAVE",
        "ended": "neighbour", "flexible": "long name", "stretched": "long name", "row": "ab",
        "empty": "", "time": -2})"));
    EXPECT_EQ(only(records, "record_arrays")["context"]["tag"], "WAVE");
    EXPECT_EQ(only(records, "log.info")["message"], "WAVE 1");
    EXPECT_EQ(only(records, "in_task")["context"]["request"], 7);
  }

  // For each event: the letter that its context has, 'x' if one was left out instead, or '-'.
  std::string requests_in(const std::string& scenario) {
    std::string letters;
    for (const Json& event : record({"./a.out", scenario}).records) {
      const Json context = event.value("context", Json::object());
      if (context.contains("request")) {
        EXPECT_EQ(context["request"], event["fields"]["own"]) << scenario << " after " << letters;
        letters += context["request"].get<std::string>().front();
      } else {
        letters += context.contains("contexts_left_out") ? 'x' : '-';
      }
    }
    return letters;
  }
};

TEST_P(Sites, ManyPluginsWithTheStaticLibraryLoadWhateverDataTheyHave) {
  constexpr int kCopies = 6;
  Arguments command{E2E_PLUGIN_HOST, "1", "local"};
  for (const std::string size : {"1", "4096"}) {
    ASSERT_TRUE(
        is_quiet_success(compile("c11", {"-O2", "-fPIC", "-shared", "-DOWN_BYTES=" + size,
                                         source("sources/roomy_plugin.c"), E2E_STATIC_LIBRARY})));
    for (int copy = 0; copy < kCopies; ++copy) {
      command.push_back(work_folder() / (size + "-" + std::to_string(copy) + ".so"));
      std::filesystem::copy_file(work_folder() / "a.out", command.back());
    }
  }
  const Records records = record(command).records;
  std::map<Json, int> counts;
  for (const Json& one : records) {
    if (one["kind"] == "begin") ++counts[one.value("fields", Json::object())];
    EXPECT_EQ(one["kind"] == "end", one.contains("duration_ns")) << one;
  }
  EXPECT_THAT(records, SizeIs(2 * kCopies * 2 * 8));
  for (const int at : {0, 1, 2})
    EXPECT_EQ((counts[{{"at", at}, {"text", "abc"}}]), 2 * kCopies * 2);
}

TEST_P(Sites, ContextIsNeverAnotherTasks) {
  ASSERT_TRUE(is_quiet_success(
      compile("c++20", join({"-O1", source("sources/tasks.cpp")}, shared_library()))));
  EXPECT_EQ(requests_in("plain"), "pp-");
  EXPECT_EQ(requests_in("plain_on_thread"), "pp-");
  EXPECT_EQ(requests_in("fibers"), "-xxxaxxbx-");
  EXPECT_EQ(requests_in("fibers_on_thread"), "-xxxaxxbx-");
  EXPECT_EQ(requests_in("migrate"), "-xxh-");
  EXPECT_EQ(requests_in("coroutines"), "xx---xx-");
  EXPECT_EQ(requests_in("coroutines_with_tasks"), "--aa-bb-");
  EXPECT_EQ(requests_in("fibers_with_tasks"), "----aa-bb-");
  EXPECT_EQ(requests_in("jobs"), "-qqiqw");
}

TEST_P(Sites, CReadsNothingPastAnArray) {
  for (const char* const level : {"-O0", "-O2"}) {
    ASSERT_TRUE(is_quiet_success(
        compile("c11", join({level, "-Wvla", source("sources/arrays.c")}, shared_library()))));
    expect_arrays_recorded(record({"./a.out"}).records);
  }
}

TEST_P(Sites, CCannotJumpIntoAScope) {
  for (const std::string scope : {R"(SPAN("s"))", R"(CONTEXT("k", 1))", "TASK(NULL)"}) {
    for (const std::string& body : {"if (n) goto out; LOOKBACK_" + scope + "; out:;",
                                    "switch (n) { case 0:; LOOKBACK_" + scope + "; default:; }"}) {
      write_file(work_folder() / "jump.c",
                 "#include <lookback/lookback.h>\nvoid f(int n) {" + body + "}\n");
      EXPECT_THAT(compile("c11", {"-fsyntax-only", "jump.c"}).err,
                  ::testing::ContainsRegex("error: [^\n]*jump"))
          << body;
    }
  }
}

TEST_P(Sites, NothingIsCutToFit) {
  const std::string wide = "__extension__ __int128 n = 1; ";
  expect_one_error("c11", wide + R"(LOOKBACK_EVENT("e", "k", n))", "record the type of");
  expect_one_error("c11", wide + R"(LOOKBACK_BEGIN("e", n))", "at most 64 bits");
  expect_one_error("c++17", wide + R"(LOOKBACK_BEGIN("e", n))", "at most 64 bits");
  expect_one_error("c++17", wide + R"(LOOKBACK_COUNTER("e", n))", "at most 64 bits");
}

TEST_P(Sites, WidthFromAnArgumentIsChecked) {
  expect_one_error("c++17", R"(LOOKBACK_LOG(info, "{:{}}", 1))", "needs more arguments");
  expect_one_error("c++17", R"(LOOKBACK_LOG(info, "{:.{}f}", 1.0, text))", "doesn't suit");
}

TEST_P(Sites, SitesAreNamedAfterTheirFunctionAndMayBeInAConstexprOne) {
  for (const char* const standard : {"c++17", "c++20"}) {
    ASSERT_TRUE(is_quiet_success(
        compile(standard, join({"-O2", source("sources/names.cpp")}, shared_library()))));
    const Records records = record({"./a.out"}).records;
    ASSERT_THAT(names_of(records), ElementsAre("parse", "parse", "parse",
                                               AllOf(HasSubstr("open()"), HasSubstr("short")),
                                               "close", "close", "twice", "twice"));
    EXPECT_EQ(records[0]["fields"], parse_json(R"({"size": 3})"));
    EXPECT_EQ(records[3]["fields"], parse_json(R"({"size": 2})"));
    EXPECT_EQ(records[6]["context"], parse_json(R"({"number": 1})"));
    EXPECT_THAT(print("trace", {"--events", "*names.cpp:11"}), SizeIs(1));
  }
}

TEST_P(Sites, StaticProgramLearnsItsExitStatus) {
  ASSERT_TRUE(is_quiet_success(
      compile("c11", {"-static", source("sources/arrays.c"), E2E_STATIC_LIBRARY})));
  EXPECT_EQ(run({"./a.out", "0"}).status, 0);
  EXPECT_THAT(buffer_files(), IsEmpty());
  EXPECT_EQ(run({"./a.out", "3"}).status, 3);
  EXPECT_THAT(lookback({"ps", "--json"}).out, HasSubstr(R"("exit_status":3)"));
}

INSTANTIATE_TEST_SUITE_P(, Sites, each_compiler(), ::testing::PrintToStringParamName());

class Musl : public Sites {};

TEST_P(Musl, LinksTheStaticLibraryAndRecords) {
  for (const char* const linking : {"-static", "-pie"}) {
    ASSERT_TRUE(is_quiet_success(
        compile("c11", {"-O2", linking, source("sources/arrays.c"), E2E_STATIC_LIBRARY})));
    expect_arrays_recorded(record({"./a.out"}, {"--context", "stack,cpu"}).records);
    expect_arrays_recorded(recover({"./a.out", "abort"}, {{"LOOKBACK_PANIC", "1"}}).records);
    remove_buffers();

    EXPECT_TRUE(is_quiet_success(run({"./a.out"}, {{"LOOKBACK_KEEP", "crash"}})));
    EXPECT_THAT(buffer_files(), IsEmpty());
    EXPECT_EQ(run({"./a.out", "3"}).status, 3);
    EXPECT_THAT(lookback({"ps", "--json"}).out, HasSubstr(R"("exit_status":null)"));
    remove_buffers();
  }
}

INSTANTIATE_TEST_SUITE_P(, Musl, ::testing::Values(Compiler{"Gcc", "musl-gcc", "musl-gcc"}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace lookback::testing
