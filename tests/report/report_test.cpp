// The command's side of `report`. What the page shows is tested in viewer/test.
#include <cstdlib>

#include "output/report/items.hpp"
#include "report/scenes.hpp"

namespace lookback::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::EndsWith;
using ::testing::StartsWith;

class Report : public Answers {
 protected:
  [[nodiscard]] std::string page(const std::string& name = "page.html") const {
    return read_file(work_folder() / name);
  }
};

TEST_F(Report, EverySceneGivesAPage) {
  const std::map<std::string, Script> all{{"server", scenes::server()},
                                          {"hostile", scenes::hostile()},
                                          {"big", scenes::big()},
                                          {"busy", scenes::busy()},
                                          {"compiler", scenes::compiler()},
                                          {"killed", scenes::killed()},
                                          {"crowd", scenes::crowd()},
                                          {"deadlock", scenes::deadlock()},
                                          {"damaged", rising_jobs(500)},
                                          {"wrapped", scenes::wrapped()},
                                          {"empty", Script()},
                                          {"only_lost", Script().loss(0ms, 5ms, 9)}};
  for (const auto& [name, script] : all) {
    save(script, name);
    if (name == "damaged") damage(name);
    const Outcome outcome = lookback({"report", name, "-o", "page.html", "--limit", "4000"});
    EXPECT_EQ(outcome.status, name == "damaged" ? 3 : 0) << name << outcome;
    EXPECT_EQ(outcome.err.find("summarised") != std::string::npos, name == "big" || name == "busy")
        << outcome;
    EXPECT_THAT(page(), AllOf(StartsWith("<!doctype html>"), EndsWith("</html>\n"))) << name;
    EXPECT_THAT(page(), Not(HasSubstr("owned")));
  }
  // browser_test.sh goes on with them.
  if (const char* const folder = std::getenv("REPORT_SCENES")) {
    fs::copy(work_folder(), folder, fs::copy_options::recursive);
  }
}

TEST(CommandLine, IsWordsOfAShellAndSaysIfItIsCut) {
  using namespace std::string_literals;
  EXPECT_EQ(stream::command_text("./a\0b c\0\0-x\0\0\0"s), "./a 'b c' '' -x");
  EXPECT_THAT(stream::command_text(std::string(stream::kLongestCommand, 'x')), EndsWith("x ..."));
}

TEST(ReportLimit, HoldsForOpenSpansAndForLosses) {
  constexpr std::uint64_t kLimit = 1000;
  for (const bool of_losses : {false, true}) {
    samples::Samples all;
    for (std::int64_t time = 0; time < 5'000'000; time += 1000) {
      all.push_back(of_losses ? samples::loss(time, time + 10, 1)
                              : samples::span_edge(Kind::begin, Pairing::id, "call", 1).at(time));
    }
    output::report::Census census;
    for (const samples::Sample& sample : all) census.take(sample.record());
    output::report::Items timeline(census.plan(kLimit, {}));
    for (const samples::Sample& sample : all) {
      const Record record = sample.record();
      timeline.take({of_losses ? state::Interval::Of::instant : state::Interval::Of::open_span,
                     &record, record.time, record.time});
    }
    timeline.finish({});
    EXPECT_LE(timeline.items().size(), kLimit) << of_losses;
  }
}

TEST_F(Report, IsPrivateAndTheSameOnStandardOutput) {
  save(scenes::server());
  EXPECT_EQ(text_of({"report", "trace", "-o", "page.html"}), "");
  EXPECT_EQ(fs::status(work_folder() / "page.html").permissions(),
            fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_TRUE(text_of({"report", "trace", "-o", "-"}) == page());
}

TEST_F(Report, ReplacesAReportButNoOtherFile) {
  save(rising_jobs(3));
  write_file(work_folder() / "page.html", "my notes");
  expect_refusal({"report", "trace", "-o", "page.html"}, 1, "--force");
  EXPECT_EQ(page(), "my notes");

  EXPECT_EQ(text_of({"report", "trace", "-o", "page.html", "--force"}), "");
  const std::string first = page();
  EXPECT_EQ(text_of({"report", "trace", "-o", "page.html", "--last", "1"}), "");
  EXPECT_TRUE(page() != first);
}

TEST_F(Report, NamesTheCauseOfEachRefusalAndLeavesNoFile) {
  save(rising_jobs(3));
  expect_refusal({"report", "trace"}, 2, "-o FILE.html is required");
  expect_refusal({"report", "trace", "-o", "."}, 2, "is a folder");
  expect_refusal({"report", "trace", "-o", "p.html", "--limit", "5"}, 2, "from 1000 up");
  expect_refusal({"report", "trace", "-o", "p.html", "--limit", "999999999"}, 2, "the most is");
  expect_refusal({"report", "trace", "-o", "none/p.html"}, 1, "No such file or directory");
  expect_refusal({"report", "trace", "-o", "/dev/full"}, 1, "No space left");
  expect_refusal({"report", "trace", "-o", "trace/p.html"}, 1, "would change the source");
  expect_refusal({"report", "missing", "-o", "p.html"}, 1, "missing");
  EXPECT_EQ(std::distance(fs::directory_iterator(work_folder()), {}), 1);
}

}  // namespace
}  // namespace lookback::testing
