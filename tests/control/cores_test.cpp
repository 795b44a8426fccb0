// Core files as a source.
#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

class Cores : public Live {
 protected:
  void SetUp() override {
    if (CONTROL_IS_SANITIZED) GTEST_SKIP() << "a sanitizer's shadow memory makes cores huge";
  }

  // Whether gdb may attach here.
  bool save_with_gdb() {
    run({"gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-p", pid(), "-ex",
         "gcore core"});
    return std::filesystem::exists(work_folder() / "core");
  }
};

TEST_F(Cores, FromGdbAreReadWithoutTheBinary) {
  std::filesystem::copy(CONTROL_SERVICE, work_folder() / "service");
  launch({{"LOOKBACK_DIR", "none"}}, {"./service"});
  tell("ticks 1000");
  if (run({"gdb", "--version"}).status != 0) GTEST_SKIP() << "missing package: gdb";
  if (!save_with_gdb()) GTEST_SKIP() << "gdb can't attach here";
  service().kill();
  std::filesystem::remove(work_folder() / "service");
  const Records records = print("core");
  EXPECT_TRUE(ticks_are_sound(records));
  EXPECT_EQ(Totals(records).read, 1000U);
  EXPECT_EQ(lookback({"snapshot", "core", "-o", "trace"}).status, 0);
  EXPECT_EQ(print("trace"), records);

  std::filesystem::resize_file(work_folder() / "core", 20'000);
  EXPECT_TRUE(is_refusal(lookback({"print", "core"}), 1, {"cut short"}));
}

TEST_F(Cores, FromTheKernelHoldABufferThatHasNoFile) {
  if (!read_file("/proc/sys/kernel/core_pattern").starts_with("core"))
    GTEST_SKIP() << "this machine sends cores elsewhere";
  if (run({"sh", "-c", "ulimit -c unlimited"}).status != 0) GTEST_SKIP() << "cores are forbidden";
  launch({{"LOOKBACK_DIR", "none"}},
         {"sh", "-c", R"(ulimit -c unlimited; exec "$0")", CONTROL_SERVICE});
  tell("ticks 1000");
  service().write_line("abort");
  service().wait();
  const std::filesystem::directory_iterator core(work_folder());
  ASSERT_NE(core, std::filesystem::directory_iterator());
  EXPECT_EQ(Totals(print(core->path())).read, 1000U);
}

TEST_F(Cores, ThatLackTheBufferSayWhyAndWhereItIs) {
  launch();
  tell("ticks 1");
  if (run({"gdb", "--version"}).status != 0) GTEST_SKIP() << "missing package: gdb";
  if (!save_with_gdb()) GTEST_SKIP() << "gdb can't attach here";
  service().kill();
  EXPECT_TRUE(is_refusal(lookback({"print", "core"}), 1,
                         {buffer_files().at(0), "still there", "LOOKBACK_DIR=none"}));
  EXPECT_TRUE(is_refusal(lookback({"print", CONTROL_SERVICE}), 1, {"not a core file"}));
}

}  // namespace
}  // namespace lookback::testing
