#include <lookback/reader.hpp>

#include "branches/fixture.hpp"
#include "model/branches.hpp"

namespace lookback::testing {
namespace {

class Reading : public Traced {
 protected:
  // What `print` shows after the level of each record.
  [[nodiscard]] Texts shown(const Arguments& arguments) const {
    Texts lines;
    for (const std::string& line : lines_of(lookback(join({"print"}, arguments)).out)) {
      if (const auto level = line.find("debug  "); level != std::string::npos) {
        lines.push_back(line.substr(level + 7));
      }
    }
    return lines;
  }

  // A trace with one branch for each letter. Capitals are those of a second thread.
  void write_path(const std::string& letters) const {
    const auto trace = create_trace(work_folder() / "path", /*force=*/true);
    Time time{std::chrono::hours(1)};
    for (const char letter : letters) {
      const Origin origin{.pid = 1, .tid = letter >= 'a' ? 1U : 2U};
      const Frame* const frame = &intern(Frame{.function = {&letter, 1}, .file = "f.c", .line = 1});
      const auto fields =
          model::branch_fields(0, static_cast<std::uint64_t>(letter), BranchKind::jump);
      trace->write({.type = &model::branch_type(),
                    .origin = &origin,
                    .time = time += Duration(1),
                    .fields = fields,
                    .stack = model::branch_stack({}, {&frame, 1})});
    }
    trace->finish();
  }

  // The letter or the turns of each line, after a dot for each loop around it.
  [[nodiscard]] std::string folded(const std::string& letters) const {
    write_path(letters);
    std::string text;
    for (const std::string& line : shown({"path"})) {
      const std::size_t indent = line.find_first_not_of(' ');
      const std::size_t arrow = line.find("-> ");
      text += (text.empty() ? "" : "|") + std::string(indent / 2, '.') +
              (arrow != std::string::npos ? line.substr(arrow + 3, 1)
                                          : std::to_string(std::stoi(line)));
    }
    return text;
  }
};

TEST_F(Reading, LoopsAreFoldedAlsoInsideLoopsAndAcrossOtherThreads) {
  EXPECT_EQ(folded("abcd"), "a|b|c|d");
  EXPECT_EQ(folded("abcbcbcbd"), "a|3|.b|.c|b|d");
  EXPECT_EQ(folded("abbbcabbbcd"), "2|.a|.3|..b|.c|d");
  EXPECT_EQ(folded("aXaYaXaYb"), "4|.a|2|.X|.Y|b");
  EXPECT_EQ(folded(std::string(5000, 'a') + 'b'), "5000|.a|b");
}

TEST_F(Reading, NamesInBranchesCannotDriveATerminal) {
  write_path("\x1b");
  EXPECT_THAT(shown({"path"}), ElementsAre("jump    ? -> \\x1b (f.c:1)"));
  EXPECT_THAT(lookback({"profile", "path"}).out, HasSubstr("\\x1b (f.c:1)"));
}

TEST_F(Reading, CallsAreATreeWithDurations) {
  const auto line = [](const std::string& pattern) { return ::testing::MatchesRegex(pattern); };
  EXPECT_THAT(shown({run_to_its_end({program("linked"), "spin", "1"})}),
              ElementsAre(line("> main  depth=1"), line("  > spin  depth=2"),
                          line("    > leaf  depth=3"), line("    < leaf  [0-9.]+.*s"),
                          line("  < spin  [0-9.]+.*s"), line("< main  [0-9.]+.*s")));
}

TEST_F(Reading, ShortCallsAreLeftOutWithBothTheirEnds) {
  const std::string source = run_to_its_end({program("linked"), "doze"});
  const Records all = print(source);
  const std::int64_t least = named(all, "doze").back()["duration_ns"];
  const Records kept = print(source, {"--min-call", std::to_string(least) + "ns"});
  const auto long_ones = std::ranges::count_if(
      all, [&](const Json& each) { return each.value("duration_ns", 0L) >= least; });
  EXPECT_EQ(kept.size(), static_cast<std::size_t>(2 * long_ones + 1));
  EXPECT_THAT(tree_of(kept), ::testing::AllOf(::testing::EndsWith("doze())"), HasSubstr("<worked>"),
                                              Not(HasSubstr("!"))));
}

TEST_F(Reading, ProfileGivesExactCountsAndTheHottestEdges) {
  const std::string calls =
      lookback({"profile", run_to_its_end({program("linked"), "fib", "15"})}).out;
  EXPECT_THAT(calls, ContainsRegex("1,973 .* fib\n +1 .* main\n"));
  EXPECT_THAT(calls, ContainsRegex("1,972  call +fib +fib\n +1  call +main +fib\n"));
  write_path("abcbcb");
  EXPECT_THAT(lookback({"profile", "path", "--view", "calls", "--top", "2"}).out,
              ContainsRegex("3  jump +\\? +b \\(f.c:1\\)\n +2  jump +\\? +c .*\nand 1 more"));
  EXPECT_EQ(lookback({"profile", "path", "--view", "calls", "--folded"}).status, 2);
}

}  // namespace
}  // namespace lookback::testing
