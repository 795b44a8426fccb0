// Written = read + lost, whatever the mode and whatever happens to the recorder.
#include <csignal>
#include <cstring>
#include <tuple>

#include "e2e/fixture.hpp"

namespace lookback::testing {
namespace {

constexpr std::uint64_t kWriters = 4;
constexpr std::uint64_t kTicksEach = 10'000;

Arguments flood() {
  return program({"flood", std::to_string(kWriters), std::to_string(kTicksEach)});
}

bool has_finished_writing(const Child& flooding) {
  return wait_until([&] { return flooding.out().ends_with("done\n"); });
}

Totals expect_exact_books(const Records& records) {
  EXPECT_TRUE(ticks_are_sound(records));
  Totals accounts(records);
  EXPECT_EQ(accounts.written(), kWriters * kTicksEach);
  return accounts;
}

// The mode, the lanes and the size.
class EachRing
    : public Scenarios,
      public ::testing::WithParamInterface<std::tuple<std::string, std::string, std::string>> {};

TEST_P(EachRing, KeepsExactCountsUnderOverload) {
  const auto& [mode, lanes, size] = GetParam();
  const Totals accounts = expect_exact_books(
      record(flood(), {"--mode", mode, "--size", size, "--channels", "default: lanes=" + lanes})
          .records);
  // Overwriting drops a record too, if stalled writers hold all the rest of a tiny ring.
  EXPECT_EQ(accounts.lost, (mode != "block" ? accounts.lost_to("full") : 0) +
                               (mode == "overwrite" ? accounts.lost_to("overwritten") : 0));
  const Outcome other = babeltrace();
  EXPECT_EQ(other.err.empty(), accounts.lost == 0) << other.err;
}

INSTANTIATE_TEST_SUITE_P(, EachRing,
                         ::testing::Combine(::testing::Values("block", "discard", "overwrite"),
                                            ::testing::Values("own", "cpu", "global"),
                                            ::testing::Values("16k", "256k")),
                         [](const auto& test) {
                           return std::get<0>(test.param) + "_" + std::get<1>(test.param) + "_" +
                                  std::get<2>(test.param);
                         });

using Accounts = Scenarios;

TEST_F(Accounts, AreExactWithNoRecorder) {
  for (const std::string settings : {"mode=overwrite", "mode=discard", "lanes=cpu", "size=16k"}) {
    SCOPED_TRACE(settings);
    const Run run = recover(flood(), {{"LOOKBACK_CHANNELS", "default: size=128k " + settings}});
    EXPECT_GT(expect_exact_books(run.records).lost, 0U);
  }
}

TEST_F(Accounts, AreExactInTheProgramsOwnSnapshot) {
  for (const std::string settings : {"mode=overwrite", "mode=discard", "lanes=cpu"}) {
    SCOPED_TRACE(settings);
    run(program({"flood_then_snapshot", std::to_string(kWriters), std::to_string(kTicksEach), "a"}),
        {{"LOOKBACK_CHANNELS", "default: size=128k " + settings}});
    EXPECT_GT(expect_exact_books(print("a")).lost, 0U);
  }
}

// Each thread's tick n follows exactly n others of its own, read or lost.
::testing::AssertionResult losses_are_in_place(const Records& records) {
  std::map<std::uint64_t, std::uint64_t> accounted;
  for (const Json& record : records) {
    std::uint64_t& so_far = accounted[record.at("tid")];
    if (record.contains("count")) {
      so_far += record["count"].get<std::uint64_t>();
    } else if (record.at("fields").at("n") != so_far++) {
      return ::testing::AssertionFailure() << so_far - 1 << " came before " << record;
    }
  }
  return ticks_are_sound(records);
}

TEST_F(Accounts, AreExactInSnapshotsOfARunningProgram) {
  write_file(work_folder() / "progress", std::string(4096, '\0'));
  Child writer = start(program({"endless", "2", "progress"}), {{"LOOKBACK_SIZE", "128k"}});
  ASSERT_TRUE(wait_until([&] { return lookback({"print", writer.pid_text()}).status == 0; }));
  for (int round = 0; round < 15; ++round) {
    const std::string trace = "trace" + std::to_string(round);
    const Outcome saved = lookback({"snapshot", writer.pid_text(), "-o", trace});
    ASSERT_EQ(saved.status, 0) << saved;
    ASSERT_TRUE(losses_are_in_place(print(trace)));
  }
  EXPECT_TRUE(is_quiet_success(writer.finish()));
}

TEST_F(Accounts, AreExactInSnapshotsThatAProgramTakesUnderLoad) {
  ASSERT_TRUE(is_quiet_success(
      run(program({"snapshots_under_load", "2", "15"}), {{"LOOKBACK_SIZE", "128k"}})));
  for (int round = 0; round < 15; ++round) {
    ASSERT_TRUE(losses_are_in_place(print(std::to_string(round) + ".buf")));
  }
}

TEST_F(Accounts, SnapshotsTakeNothingFromARecorder) {
  Child recorder = start_lookback(join({"record", "-o", "trace", "--size", "64k", "--"}, flood()));
  const std::string pid = recorder.read_line();
  recorder.write_line("");
  do {
    ASSERT_TRUE(ticks_are_sound(print(pid)));
  } while (!recorder.out().ends_with("done\n"));
  ASSERT_EQ(recorder.finish().status, 0);
  EXPECT_EQ(expect_exact_books(print("trace")).lost, 0U);
}

TEST_F(Accounts, QuietThreadKeepsItsLastEventBesideALoudOne) {
  const Run run = recover(program({"quiet_and_loud", "100000"}), {{"LOOKBACK_SIZE", "64k"}});
  EXPECT_THAT(named(run.records, "quiet"), SizeIs(1));
  EXPECT_EQ(Totals(run.records).written(), 100'001U);
}

class StoppedRecorder : public Scenarios {
 protected:
  // The program has its buffer, and is then told to write.
  Child start_stopped(const Arguments& options) {
    Child recorder = start_lookback(
        join(join({"record", "-o", "trace", "--size", "64k"}, options), join({"--"}, flood())));
    pid_ = recorder.read_line();
    recorder.stop();
    recorder.write_line("");
    return recorder;
  }

  Totals books_after_it_goes_on(Child& recorder) {
    recorder.signal(SIGCONT);
    EXPECT_EQ(recorder.finish().status, 0);
    return expect_exact_books(print("trace"));
  }

  bool ring_fills() {
    return wait_until([&] { return Totals(print(pid_)).read > 500; });
  }

  std::string pid_;
};

TEST_F(StoppedRecorder, InDiscardModeCostsCountedLosses) {
  Child recorder = start_stopped({"--mode", "discard"});
  ASSERT_TRUE(has_finished_writing(recorder));
  EXPECT_GT(books_after_it_goes_on(recorder).lost_to("full"), 30'000U);
  EXPECT_THAT(recorder.err(), HasSubstr("full")) << "the summary names the cause";
}

TEST_F(StoppedRecorder, InBlockModeHoldsWritersAndLosesNothing) {
  Child recorder = start_stopped({"--mode", "block"});
  ASSERT_TRUE(ring_fills());
  EXPECT_THAT(recorder.out(), Not(HasSubstr("done")));
  EXPECT_EQ(books_after_it_goes_on(recorder).lost, 0U);
}

TEST_F(StoppedRecorder, HoldsWritersNoLongerThanTheChannelsTimeOut) {
  Child recorder = start_stopped({"--channels", "default: timeout=1us"});
  ASSERT_TRUE(has_finished_writing(recorder));
  EXPECT_GT(books_after_it_goes_on(recorder).lost_to("full"), 30'000U);
}

TEST_F(StoppedRecorder, LetsBlockedWritersGoWhenItIsKilled) {
  Child recorder = start_stopped({"--mode", "block"});
  ASSERT_TRUE(ring_fills());
  recorder.kill();
  ASSERT_TRUE(has_finished_writing(recorder));
  EXPECT_GT(expect_exact_books(print(pid_)).lost_to("overwritten"), 0U);
}

using KilledRecorder = Scenarios;

TEST_F(KilledRecorder, LeavesAReadableTraceAndARunningProgram) {
  write_file(work_folder() / "progress", std::string(4096, '\0'));
  Child recorder = start_lookback(join({"record", "-o", "trace", "--size", "64k", "--"},
                                       program({"endless", "1", "progress"})));
  // The kill can cut a write short, so the file must be well past its first packet.
  ASSERT_TRUE(wait_until([&] {
    std::error_code missing;
    const auto size = std::filesystem::file_size(work_folder() / "trace/thread_0", missing);
    return !missing && size > 200'000;
  }));
  recorder.kill();

  const auto returned = [&] {
    std::uint64_t count = 0;
    std::memcpy(&count, read_file(work_folder() / "progress").data(), sizeof count);
    return count;
  };
  const std::uint64_t at_the_kill = returned();
  EXPECT_TRUE(wait_until([&] { return returned() > at_the_kill + 100'000; }));
  recorder.close_input();

  const Records records = print("trace", {"--last", "1000"});
  EXPECT_THAT(records, Not(IsEmpty()));
  EXPECT_TRUE(ticks_are_sound(records));
  ASSERT_EQ(lookback({"snapshot", "trace", "-o", "mended"}).status, 0);
  EXPECT_EQ(print("mended", {"--last", "1000"}), records);
  EXPECT_TRUE(is_quiet_success(run({"babeltrace2", "--output-format=dummy", "mended"})));
  EXPECT_TRUE(wait_until([&] { return buffer_files().empty(); })) << "a clean exit removes it";
}

}  // namespace
}  // namespace lookback::testing
