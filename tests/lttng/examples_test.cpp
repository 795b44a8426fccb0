// The examples that come with LTTng-UST, built unchanged from where they are installed.
#include "lttng/fixture.hpp"

namespace lookback::testing {
namespace {

const std::string kExamples = "/usr/share/doc/liblttng-ust-dev/examples/";

class LttngExample : public BesideLttng {
 protected:
  void SetUp() override {
    if (IS_SANITIZED) GTEST_SKIP() << "builds programs without the sanitizer";
    if (!std::filesystem::exists(kExamples + "demo"))
      GTEST_SKIP() << "missing package: liblttng-ust-dev, for " << kExamples;
  }

  void build(const std::string& folder, const Arguments& sources, const Arguments& rest,
             const std::string& compiler = C_COMPILER) const {
    Arguments command{compiler, "-fpic", "-I" + kExamples + folder, "-L.", "-Wl,-rpath,$ORIGIN"};
    for (const std::string& source : sources) command.push_back(kExamples + folder + '/' += source);
    compile(join(command, rest));
    EXPECT_THAT(succeeded(run({"readelf", "--dynamic", rest.back()})),
                ::testing::Not(::testing::HasSubstr("[liblttng")));
  }

  // For those that would run for seconds.
  [[nodiscard]] Json first_fields(const std::string& program, const std::string& event) const {
    Child child = start({program});
    EXPECT_TRUE(wait_until([&] {
      return lookback({"print", child.pid_text()}).out.find(event) != std::string::npos;
    }));
    child.kill();
    return named(print(child.pid_text(), {"--last", "1"}), event).at(0)["fields"];
  }
};

TEST_F(LttngExample, ProviderInTheProgram) {
  build("easy-ust", {"sample.c", "tp.c"}, {"-o", "sample"});
  EXPECT_EQ(first_fields("./sample", "sample_component:message")["message"], "Hello World");
}

TEST_F(LttngExample, GeneratedProvider) {
  succeeded(run({"python3", "/usr/bin/lttng-gen-tp", "-o", "sample_tracepoint.h", "-o",
                 "sample_tracepoint.c", kExamples + "gen-tp/sample_tracepoint.tp"}));
  build("gen-tp", {"sample.c"}, {"-I.", "sample_tracepoint.c", "-o", "sample"});
  EXPECT_EQ(first_fields("./sample", "sample_tracepoint:message")["message"], "Hello World\n");
}

TEST_F(LttngExample, ProviderInAStaticLibrary) {
  build("hello-static-lib", {"tp.c"}, {"-c", "-o", "tp.o"});
  succeeded(run({"ar", "rc", "libtp.a", "tp.o"}));
  build("hello-static-lib", {"hello.c"}, {"-ltp", "-o", "hello"});
  Child hello = start({"./hello"}, {{"LOOKBACK_KEEP", "always"}, {"LOOKBACK_SIZE", "64k"}});
  succeeded(hello.wait());
  const Json last = only(print(hello.pid_text(), {"--last", "1"}), "ust_tests_hello:tptest");
  EXPECT_EQ(last["fields"]["netintfield"], 999'999);
}

TEST_F(LttngExample, PreloadedProviders) {
  build("demo", {"tp.c", "tp2.c"}, {"-shared", "-o", "first.so"});
  build("demo", {"tp3.c"}, {"-shared", "-o", "second.so"});
  build("demo", {"demo.c"}, {"-o", "demo"});
  succeeded(run({"./demo"}));
  const Records records = recorded({"env", "LD_PRELOAD=./first.so:./second.so", "./demo"});
  EXPECT_EQ(column(records, "/fields/value"),
            parse_json("[123, null, null, null, null, null, 456, 42]"));
  EXPECT_EQ(named(records, "ust_tests_demo2:loop").at(4)["fields"]["seqfield2"], "test");
}

TEST_F(LttngExample, CppInSeveralSharedLibraries) {
  const std::string folder = "cmake-multiple-shared-libraries";
  build(folder, {"tracepoint-provider.cpp"}, {"-shared", "-o", "libprovider.so"}, CXX_COMPILER);
  for (const std::string name : {"aligner", "tester"}) {
    build(folder, {name + "-lib.cpp"}, {"-shared", "-lprovider", "-o", "lib" + name + ".so"},
          CXX_COMPILER);
  }
  build(folder, {"tester.cpp"}, {"-laligner", "-ltester", "-o", "tester"}, CXX_COMPILER);
  EXPECT_EQ(column(recorded({"./tester"}), "/fields"),
            parse_json(R"([{"query_name": "moleculeX"}, {"alignment": "my-alignment"}])"));
}

TEST_F(LttngExample, TracefAndTracelog) {
  for (const std::string name : {"tracef", "vtracef", "tracelog", "vtracelog"}) {
    build(name.ends_with('f') ? "demo-tracef" : "demo-tracelog", {"demo-" + name + ".c"},
          {"-o", "demo"});
    const Records records = recorded({"./demo"});
    ASSERT_EQ(records.size(), 5U) << name;
    EXPECT_THAT(records[4]["fields"]["msg"].get<std::string>(), ::testing::HasSubstr(" 4")) << name;
  }
}

}  // namespace
}  // namespace lookback::testing
