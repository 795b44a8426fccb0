// `lookback archive`, beside programs that start, crash and go on while it is stopped.
#include <csignal>
#include <fstream>

#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Lt;
using ::testing::Not;
using ::testing::SizeIs;

class Archive : public Live {
 protected:
  Child start_archive(const Arguments& options = {}) {
    return start_until(join({"archive", "-o", "history"}, options), "archiving");
  }
  static Outcome stop(Child& archive) {
    archive.signal(SIGTERM);
    Outcome outcome = archive.wait();
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome;
  }
  // Saves what there is now.
  Outcome archive_once(const Arguments& options = {}) {
    Child archive = start_archive(options);
    return stop(archive);
  }
  [[nodiscard]] bool comes_to_hold(const std::string& name, std::size_t count) const {
    return wait_until([&] {
      return lines_of(lookback({"print", "history", "--events", name, "--json"}).out).size() >=
             count;
    });
  }
  [[nodiscard]] static bool comes_to_say(const Child& archive, const std::string& text) {
    return wait_until([&] { return archive.err().find(text) != std::string::npos; });
  }
  [[nodiscard]] std::vector<fs::path> files() const {
    std::vector<fs::path> paths;
    for (const auto& entry : fs::recursive_directory_iterator(work_folder() / "history")) {
      if (entry.path().extension() == ".lbp") paths.push_back(entry.path());
    }
    std::ranges::sort(paths);
    return paths;
  }
  // Has the service write until the archive has thinned `source`. Gives its count of ticks.
  std::uint64_t fill_until_thinned(const std::string& source, const std::string& name) {
    std::uint64_t written = 0;
    EXPECT_TRUE(wait_until([&] {
      written = tell("ticks 20000");
      return !lookback({"print", source, "--json", "--events", "lookback.minute", "--filter",
                        "of == '" + name + "'", "--events=-lookback.lost"})
                  .out.empty();
    }));
    return written;
  }
  [[nodiscard]] std::uintmax_t size() const {
    std::uintmax_t sum = 0;
    for (const fs::path& path : files()) sum += fs::file_size(path);
    return sum;
  }
  void expect_each_tick_once(std::uint64_t count) const {
    const Records ticks = named(print("history"), "tick");
    ASSERT_THAT(ticks, SizeIs(count));
    for (std::uint64_t n = 0; n < count; ++n) ASSERT_EQ(ticks[n]["fields"]["n"], n);
  }
};

TEST_F(Archive, HasProcessesThatCrashedBeforeItAndThoseThatExitAfter) {
  launch();
  tell("alarm 1");
  service().write_line("abort");
  service().wait();
  Child archive = start_archive();
  launch();
  tell("alarm 2");
  ASSERT_TRUE(comes_to_hold("alarm", 2));
  tell("alarm 3");
  const std::string second = pid();
  service().finish();
  ASSERT_TRUE(comes_to_say(archive, second + "): exited with status 0"));
  stop(archive);
  // The dead buffer is still there.
  EXPECT_THAT(archive_once().err, Not(HasSubstr("saved")));
  fs::remove(buffer_files().at(0));
  EXPECT_THAT(column(print("history"), "/fields/code"), ElementsAre(1, 2, 3));
  const Outcome summary = lookback({"summary", "history"});
  EXPECT_THAT(summary.out,
              AllOf(HasSubstr("without calling exit"), HasSubstr("exited with status 0")));
  EXPECT_EQ(summary.err, "");
  EXPECT_THAT(print(files().back().parent_path()), Not(IsEmpty()));
}

TEST_F(Archive, GoesOnAfterAKillWithNoDuplicateAndNoGap) {
  launch();
  std::uint64_t written = 0;
  for (int round = 0; round < 3; ++round) {
    Child archive = start_archive({"--max-size", "4M"});
    written = tell("ticks 9000");
    // Some blocks are then past the last bookmark.
    ASSERT_TRUE(comes_to_hold("tick", round == 1 ? written : written - 8999));
    written = tell("ticks 100");
    archive.kill();
    std::ofstream(files().back(), std::ios::app) << std::string(300, '\0');
  }
  archive_once();
  // As if it had been killed just before it wrote the tail.
  fs::resize_file(files().back(), fs::file_size(files().back()) - 16);
  archive_once();
  expect_each_tick_once(written);
  EXPECT_THAT(lookback({"print", "history", "--last", "1"}).err,
              HasSubstr("stopped while these were running"));
}

TEST_F(Archive, CountsWhatWasOverwrittenWhileItWasStopped) {
  launch({{"LOOKBACK_SIZE", "256k"}});
  tell("ticks 100");
  archive_once();
  const std::uint64_t written = tell("ticks 50000");
  EXPECT_THAT(archive_once().err, HasSubstr("before they were saved"));
  const Totals totals(print("history"));
  EXPECT_GT(totals.lost_to("overwritten"), 0U);
  EXPECT_EQ(totals.written(), written);
}

TEST_F(Archive, FollowsAnExecAndDoesNotShutOutRecord) {
  launch();
  Child archive = start_archive({"--name", "control_*"});
  Child recorder = start_until({"record", "-o", "trace", "--pid", pid()}, "recording");
  tell("alarm 1");
  service().write_line("exec");
  service().read_line();
  tell("alarm 2");
  ASSERT_TRUE(comes_to_hold("alarm", 2));
  service().finish();
  EXPECT_EQ(recorder.wait().status, 0);
  stop(archive);
  EXPECT_THAT(named(print("trace"), "alarm"), Not(IsEmpty()));
  EXPECT_THAT(column(print("history"), "/fields/code"), ElementsAre(1, 2));
}

TEST_F(Archive, HasTheCommandLineOfADeadProcess) {
  launch({}, {CONTROL_SERVICE, "--title", "two words"});
  service().kill();
  archive_once();
  ASSERT_EQ(lookback({"snapshot", "history", "-o", "trace"}).status, 0);
  std::string texts;
  for (const auto& entry : fs::recursive_directory_iterator(work_folder() / "trace"))
    texts += entry.is_regular_file() ? read_file(entry.path()) : "";
  EXPECT_THAT(texts, HasSubstr("control_service --title 'two words'"));
}

TEST_F(Archive, LeavesOutOtherNames) {
  launch();
  tell("alarm 1");
  archive_once({"--name", "other"});
  EXPECT_THAT(print("history"), IsEmpty());
}

TEST_F(Archive, KeepsToItsSizeAndDropsRoutineRecordsFirst) {
  launch();
  for (const char* const order : {"begin 1", "begin 2", "end 2", "sites", "begin 3"}) tell(order);
  Child archive = start_archive({"--max-size", "1M"});
  const std::uint64_t written = fill_until_thinned("history", "tick");
  tell("end 1");
  service().kill();
  ASSERT_TRUE(comes_to_say(archive, "saved"));
  stop(archive);
  EXPECT_LE(size(), 1U << 20);

  const Records all = print("history", {"--events", "*,-tick"});
  EXPECT_THAT(names_of(all), AllOf(Contains("log.warn"), Not(Contains("db.query"))));
  std::uint64_t in_minutes = 0;
  for (const Json& minute : named(all, "lookback.minute"))
    in_minutes +=
        minute["fields"]["of"] == "tick" ? minute["fields"]["count"].get<std::uint64_t>() : 0;
  const Outcome stats = lookback({"stats", "history", "--json"});
  EXPECT_THAT(stats.err, HasSubstr("thinned"));
  EXPECT_EQ(print("history", {"--events", "tick", "--last", "1"}).back()["fields"]["n"],
            written - 1);
  const Json figures = parse_json(stats.out);
  const auto whole = only(figures["events"], "tick")["count"].get<std::uint64_t>();
  EXPECT_GT(in_minutes, 0U);
  const std::uint64_t missed = Totals(all).lost_to("overwritten");
  EXPECT_EQ(in_minutes + whole + missed, written);
  // Spans that go on in another file keep their edges.
  const Records orders = named(all, "order");
  EXPECT_THAT(column(orders, "/id"), ElementsAre("1", "2", "2", "3", "1"));
  EXPECT_TRUE(orders.back().contains("duration_ns"));
}

TEST_F(Archive, KeepsTheEndOfAKilledProcessAndCountsSpansThatCrossItsFiles) {
  launch();
  tell("begin 1");
  tell("ticks 15000");
  archive_once();
  tell("end 1");
  archive_once();
  service().kill();
  archive_once();
  const fs::path killed = files().at(0).parent_path();
  launch();
  tell("alarm 1");
  Child archive = start_archive({"--max-size", "1M"});
  fill_until_thinned(killed, "order");
  stop(archive);
  const Records left = print(killed);
  EXPECT_THAT(named(left, "tick").size(), AllOf(Ge(9999U), Lt(10'100U)));
  EXPECT_THAT(named(left, "order"), SizeIs(2));
  const Records minutes =
      print(killed, {"--events", "lookback.minute,-lookback.lost", "--filter", "of == 'order'"});
  EXPECT_EQ(only(minutes, "lookback.minute")["fields"]["max"],
            named(left, "order").back()["duration_ns"]);
}

TEST_F(Archive, GoesOnWhenAUserRemovesAProcessAndFailsAReadingThatCannotOpenAll) {
  for (int count = 0; count < 8; ++count) {
    launch({{"LOOKBACK_SIZE", "256k"}, {"LOOKBACK_KEEP", "always"}});
    tell("alarm 1");
    service().finish();
  }
  Child archive = start_archive({"--max-size", "1M"});
  // UBSan opens a pipe to check a virtual call, and takes its failure for a fault of the program.
  write_file(work_folder() / "suppressions", "vptr:*\n");
  const Outcome limited =
      run({"sh", "-c", R"(ulimit -n 10; exec "$0" stats history)", command_path()},
          {{"UBSAN_OPTIONS", "suppressions=" + (work_folder() / "suppressions").string()}});
  EXPECT_THAT(limited.err, HasSubstr("more files than may be open"));
  for (const fs::path& file : files()) fs::remove_all(file.parent_path());
  launch();
  fill_until_thinned("history", "tick");
  stop(archive);
}

TEST_F(Archive, RemovesWhatIsTooOld) {
  launch();
  tell("alarm 1");
  Child archive = start_archive({"--max-age", "1s"});
  service().finish();
  ASSERT_TRUE(comes_to_say(archive, "saved"));
  EXPECT_TRUE(wait_until([this] {
    return std::distance(fs::directory_iterator(work_folder() / "history"), {}) == 1;
  }));
  stop(archive);
}

TEST_F(Archive, CountsNothingTwiceIfItWasKilledWhileReplacingFiles) {
  launch();
  const std::uint64_t written = tell("ticks 10");
  archive_once();
  const fs::path file = files().at(0);
  fs::copy_file(file, fs::path(file).replace_extension(".thin.lbp"));
  write_file(file.parent_path() / "rewriting", "LBPACKED");
  expect_each_tick_once(written);
  archive_once();
  EXPECT_FALSE(fs::exists(file) || fs::exists(file.parent_path() / "rewriting"));
  expect_each_tick_once(written);
}

TEST_F(Archive, TellsApartProcessesThatHadOnePid) {
  launch();
  tell("alarm 1");
  archive_once();
  const fs::path folder = files().at(0).parent_path();
  fs::copy(folder, folder.string() + "0");
  const Outcome printed = lookback({"print", "history", "--json"});
  EXPECT_THAT(printed.err, HasSubstr("had the same pid"));
  EXPECT_THAT(column(parse_records(printed.out), "/pid"), ElementsAre(service().pid(), 4194303));
}

TEST_F(Archive, RefusesWhatItCannotKeep) {
  const auto refusal = [this](const Arguments& options) {
    const Outcome outcome = lookback(join({"archive"}, options));
    EXPECT_NE(outcome.status, 0);
    return outcome.err;
  };
  EXPECT_THAT(refusal({}), HasSubstr("-o DIR"));
  EXPECT_THAT(refusal({"-o", "a", "--max-size", "10k"}), HasSubstr("at least 1 MiB"));
  EXPECT_THAT(refusal({"-o", "a", "--max-age", "soon"}), HasSubstr("--max-age"));
  EXPECT_THAT(refusal({"-o", "a", "--name", "./server"}), HasSubstr("not a path"));
  write_file(work_folder() / "notes", "mine");
  EXPECT_THAT(refusal({"-o", "."}), HasSubstr("holds other files"));
  EXPECT_THAT(refusal({"-o", "notes"}), HasSubstr("not a folder"));
  Child archive = start_archive();
  EXPECT_THAT(refusal({"-o", "history"}), HasSubstr("another 'lookback archive'"));
  stop(archive);
  write_file(work_folder() / "history/lookback-archive", "Lookback archive, format 2\n");
  EXPECT_THAT(refusal({"-o", "history"}), HasSubstr("newer Lookback"));
  EXPECT_THAT(lookback({"print", "history"}).err, HasSubstr("newer Lookback"));
}

}  // namespace
}  // namespace lookback::testing
