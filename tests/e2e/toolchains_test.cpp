// The headers under each compiler and its options, and programs under each checker.
#include "e2e/toolchain.hpp"

namespace lookback::testing {
namespace {

Arguments cpp_sources() { return {source("sources/main.cpp"), source("sources/second.cpp")}; }
Arguments c_sources() { return {source("sources/main.c"), source("programs/c_sites.c")}; }

class Toolchain : public WithCompiler {
 protected:
  ::testing::AssertionResult build(const std::string& standard, const Arguments& options,
                                   const Arguments& library = shared_library()) {
    return is_quiet_success(compile(
        standard, join(join(options, standard == "c11" ? c_sources() : cpp_sources()), library)));
  }

  // Whether this machine can build and run an empty program so.
  bool supports(const Arguments& options) {
    write_file(work_folder() / "empty.cpp", "int main() {}\n");
    return compile("c++17", join(options, {"empty.cpp"})).status == 0 &&
           run({"./a.out"}).status == 0;
  }

  void expect_cpp_records(const Arguments& command = {"./a.out"}) {
    const Records records = record(command).records;
    EXPECT_EQ(column(named(records, "same"), "/fields"), parse_json(R"([{"inline": 1},
        {"template": 1}, {"template": "text"}, {"member": 1}, {"lambda": 0.5, "more": true},
        {"inline": 2}, {"template": 2}, {"member": 2}])"));
    EXPECT_EQ(named(records, "request").at(1)["fields"]["colour"], "green");
    EXPECT_THAT(named(records, "span"), SizeIs(6));
    EXPECT_THAT(named(records, "busy"), SizeIs(12'000));
  }

  void expect_c_records(const Arguments& command = {"./a.out"}) {
    const Records records = record(command).records;
    ASSERT_THAT(records, SizeIs(9));
    EXPECT_EQ(records[0]["fields"]["four"], -3);
    EXPECT_EQ(records[1]["fields"]["array"], Json::array({-1, 2}));
  }

  void expect_both_languages_record(const Arguments& options,
                                    const Arguments& library = shared_library()) {
    ASSERT_TRUE(build("c++20", options, library));
    expect_cpp_records();
    ASSERT_TRUE(build("c11", options, library));
    expect_c_records();
  }
};

TEST_P(Toolchain, BuildsUnoptimised) { expect_both_languages_record({"-O0"}); }

TEST_P(Toolchain, BuildsAsCpp17WithoutExceptionsOrRtti) {
  ASSERT_TRUE(build("c++17", {"-O2", "-fno-exceptions", "-fno-rtti", "-no-pie", "-fno-pic"}));
  expect_cpp_records();
}

TEST_P(Toolchain, BuildsWithLtoAndGcSections) {
  const Arguments options{"-O2", "-flto", "-ffunction-sections", "-fdata-sections",
                          "-Wl,--gc-sections"};
  if (!supports(options)) GTEST_SKIP() << "its linker has no LTO plugin";
  expect_both_languages_record(options, {E2E_STATIC_LIBRARY});
}

TEST_P(Toolchain, BuildsStatically) {
  expect_both_languages_record({"-O2", "-static", "-ffunction-sections", "-Wl,--gc-sections"},
                               {E2E_STATIC_LIBRARY});
}

TEST_P(Toolchain, BuildsAsASharedLibrary) {
  ASSERT_TRUE(build("c++20", {"-O2", "-fPIC", "-shared", "-Wl,-z,text", "-o", "libsites.so"}));
  ASSERT_TRUE(is_quiet_success(run({GetParam().cpp, "./libsites.so"})));
  expect_cpp_records();
}

TEST_P(Toolchain, DisabledSitesNeedNoLibraryAndLeaveNothingUnused) {
  for (const char* const standard : {"c11", "c++17", "c++20"}) {
    ASSERT_TRUE(build(standard, {"-O1", "-DLOOKBACK_DISABLE"}, {}));
    EXPECT_TRUE(is_quiet_success(run({"./a.out"}, {{"LOOKBACK_KEEP", "always"}})));
    EXPECT_THAT(buffer_files(), IsEmpty());
    EXPECT_THAT(read_file(work_folder() / "a.out"), Not(HasSubstr("lookback_v1")));
  }
}

TEST_P(Toolchain, RunsCleanUnderAddressAndUndefinedBehaviourSanitizers) {
  const Arguments options{"-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"};
  if (!supports(options)) GTEST_SKIP() << "the sanitizers don't run here";
  expect_both_languages_record(options);
}

TEST_P(Toolchain, RunsCleanUnderThreadSanitizer) {
  const Arguments options{"-O1", "-fsanitize=thread"};
  if (!supports(options)) GTEST_SKIP() << "the sanitizer doesn't run here";
  ASSERT_TRUE(build("c++20", options));
  expect_cpp_records();
  for (const std::string lanes : {"own", "cpu"}) {
    EXPECT_TRUE(
        is_quiet_success(run({"./a.out"}, {{"LOOKBACK_CHANNELS", "default: lanes=" + lanes}})));
  }
}

TEST_P(Toolchain, WrongLogFormatIsOneError) {
  expect_one_error("c++17", R"(LOOKBACK_LOG(info, "{} {}", 1))", "needs more arguments");
  expect_one_error("c++17", R"(LOOKBACK_LOG(info, "{}", 1, 2))", "more arguments than");
  expect_one_error("c++20", R"(LOOKBACK_LOG(info, "{", 1))", "brace");
  expect_one_error("c++20", R"(LOOKBACK_LOG(info, "{:.2f}", text))", "doesn't suit");
  expect_one_error("c++20", R"(LOOKBACK_PRINTF(info, "%d", text))", "format");
  expect_one_error("c11", R"(LOOKBACK_PRINTF(info, "%d", text))", "format");
}

TEST_P(Toolchain, UnsupportedTypeIsOneError) {
  expect_one_error("c++17", R"(LOOKBACK_EVENT("e", "k", odd))", "record this type");
  expect_one_error("c++20", R"(LOOKBACK_SPAN("e", "k", odd))", "record this type");
  expect_one_error("c++20", R"(LOOKBACK_LOG(info, "{:x}", odd))", "record this type");
  expect_one_error("c++20", R"(LOOKBACK_EVENT("e", "k", LOOKBACK_ARRAY(&odd, 1)))", "only hold");
  expect_one_error("c++20", R"(LOOKBACK_COUNTER("e", text))", "must be a number");
  expect_one_error("c11", R"(LOOKBACK_EVENT("e", "k", odd))", "record the type of");
  expect_one_error("c11", R"(LOOKBACK_EVENT("e", "k", 1.0L))", "record the type of");
  expect_one_error("c11", R"(LOOKBACK_COUNTER("e", text))", "must be a number");
}

INSTANTIATE_TEST_SUITE_P(, Toolchain, each_compiler(), ::testing::PrintToStringParamName());

using Valgrind = Scenarios;

TEST_F(Valgrind, FindsNothingAndEverythingIsRecorded) {
  const Arguments valgrind{"valgrind", "--quiet", "--error-exitcode=9", "--leak-check=full"};
  if (run({"valgrind", "--version"}).status != 0) GTEST_SKIP() << "missing package: valgrind";
  for (const auto& [scenario, count] : {std::pair(Arguments{"every_type"}, 14U),
                                        {{"family", "fork"}, 2U},
                                        {{"snapshot_to", "saved.buf"}, 2U},
                                        {{"scoped_contexts"}, 7U}}) {
    const Run run = recover(join(valgrind, program(scenario)),
                            {{"LOOKBACK_CHANNELS", "shared: events=texts,outer lanes=cpu"}});
    EXPECT_TRUE(is_quiet_success(run.outcome));
    EXPECT_THAT(run.records, SizeIs(count));
  }
}

using Python = Scenarios;

TEST_F(Python, BindingDeclaresOnlyThePartOfEachStructThatItUses) {
  const Records records = record({"python3", E2E_SOURCE_DIR "/tests/e2e/programs/through_ctypes.py",
                                  E2E_SHARED_LIBRARY})
                              .records;
  EXPECT_EQ(column(named(records, "py.query"), "/fields"),
            parse_json(R"([{"table": "users", "rows": 7}, {"table": "größen", "rows": -1}])"));
}

}  // namespace
}  // namespace lookback::testing
