// Each mistake gives one clear message and its status, and harms nothing on disk.
#include <cstddef>
#include <fstream>

#include "e2e/fixture.hpp"
#include "ring/layout.hpp"

namespace lookback::testing {
namespace {

using Mistakes = Scenarios;

TEST_F(Mistakes, WrongPathIsNamed) {
  EXPECT_TRUE(is_refusal(lookback({"print", "no/such/trace"}), 1, {"no/such/trace"}));
  EXPECT_TRUE(is_refusal(lookback({"snapshot", "nothing", "-o", "out"}), 1, {"nothing"}));
  EXPECT_TRUE(std::filesystem::is_empty(work_folder()));
  write_file(work_folder() / "notes.txt", "not a buffer");
  EXPECT_TRUE(is_refusal(lookback({"print", "notes.txt"}), 1, {"notes.txt"}));
}

TEST_F(Mistakes, PidWithNoBufferPointsToPs) {
  const Child other = start({"cat"});
  const std::string pid = other.pid_text();
  EXPECT_TRUE(is_refusal(lookback({"print", pid}), 1, {pid, "lookback ps"}));
  EXPECT_TRUE(is_refusal(lookback({"record", "-o", "out", "--pid", pid}), 1, {pid}));
  EXPECT_TRUE(std::filesystem::is_empty(work_folder()));
}

TEST_F(Mistakes, BadSizeIsWrongUsageAndRunsNothing) {
  for (const std::string size : {"lots", "8X", "1.2.3M", "99999999999999999999"}) {
    EXPECT_TRUE(is_refusal(lookback({"record", "-o", "out", "--size", size, "--", "touch", "ran"}),
                           2, {size}));
  }
  EXPECT_TRUE(std::filesystem::is_empty(work_folder()));
}

TEST_F(Mistakes, SizeBeyondTheMachinesMemoryIsRefusedWithBothFigures) {
  const Outcome outcome =
      lookback({"record", "-o", "out", "--size", "1000G", "--", "touch", "ran"});
  EXPECT_TRUE(is_refusal(outcome, 125, {"1000"}));
  EXPECT_THAT(outcome.err, ::testing::ContainsRegex("[0-9] ?[KMGT]i?B.*[0-9] ?[KMGT]i?B"));
  EXPECT_TRUE(std::filesystem::is_empty(work_folder()));
}

TEST_F(Mistakes, OutputFolderInUseIsRefusedAndLeftAlone) {
  const Records before = record(program({"levels"})).records;
  EXPECT_TRUE(is_refusal(lookback({"record", "-o", "trace", "--", "touch", "ran"}), 125,
                         {"trace", "--force"}));
  EXPECT_FALSE(std::filesystem::exists(work_folder() / "ran"));
  run(program({"snapshot_to", "saved.buf"}));
  EXPECT_TRUE(
      is_refusal(lookback({"snapshot", "saved.buf", "-o", "trace"}), 1, {"trace", "--force"}));
  EXPECT_EQ(print("trace"), before);

  EXPECT_EQ(lookback({"snapshot", "saved.buf", "-o", "trace", "--force"}).status, 0);
  EXPECT_THAT(names_of(print("trace")), ElementsAre("before"));
}

TEST_F(Mistakes, BufferOfANewerFormatIsRefusedAndKept) {
  Child crashed = start(program({"ends", "SIGKILL"}));
  crashed.wait();
  const std::filesystem::path buffer = buffer_files().at(0);
  std::fstream(buffer, std::ios::in | std::ios::out).seekp(offsetof(ring::Header, version)).put(99);
  EXPECT_TRUE(is_refusal(lookback({"print", buffer}), 1, {"99", "newer"}));
  EXPECT_TRUE(is_refusal(lookback({"print", crashed.pid_text()}), 1, {"99", "newer"}));
  EXPECT_TRUE(std::filesystem::exists(buffer));
}

TEST_F(Mistakes, RecordExitsAsItsCommandDid) {
  const auto status_of = [this](const Arguments& command) {
    return lookback(join({"record", "-o", "trace", "--force", "--"}, command));
  };
  EXPECT_EQ(status_of(program({"ends", "failure"})).status, 3);
  EXPECT_EQ(status_of(program({"ends", "SIGKILL"})).status, 137);
  EXPECT_THAT(names_of(print("trace")), Contains("last"));
  EXPECT_TRUE(is_refusal(status_of({"no-such-command"}), 127, {"no-such-command"}));
  write_file(work_folder() / "notes.txt", "not a program");
  EXPECT_TRUE(is_refusal(status_of({"./notes.txt"}), 126, {"notes.txt"}));
}

}  // namespace
}  // namespace lookback::testing
