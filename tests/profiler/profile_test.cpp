// `lookback profile`, on traces whose every record the test chose.
#include "base/bytes.hpp"
#include "model/builtin.hpp"
#include "profiler/fixture.hpp"

namespace lookback::testing {
namespace {

using namespace std::chrono_literals;

// Each call adds a record to thread `tid`, a millisecond after the one before.
class Script {
 public:
  explicit Script(const fs::path& folder) : trace_(create_trace(folder)) {}
  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;
  ~Script() { trace_->finish(); }

  // Outermost first. A frame's line is its depth.
  void samples(int count, const Names& functions) {
    const Stack* stack = nullptr;
    std::uint32_t line = 0;
    for (const std::string& function : functions) {
      stack = &intern(Stack{
          &intern(Frame{.function = function, .file = "src/a.c", .line = ++line, .module = "/app"}),
          stack});
    }
    for (int at = 0; at < count; ++at) {
      fields_.put(std::uint8_t{0});
      fields_.put(std::uint64_t{1'000'000});
      add({.name = std::string(model::kSampleName),
           .kind = Kind::sample,
           .fields = {{.key = "on", .size = 1, .labels = {{"cpu-clock", 0}}},
                      {.key = "period", .size = 8}},
           .has_stack = true},
          stack);
    }
  }

  void span(Kind edge, const std::string& name) {
    add({.name = name, .kind = edge, .pairing = Pairing::thread});
  }

  void state(const std::string& label) {
    fields_.put(std::uint8_t{0});
    add({.name = std::string(model::kSchedName),
         .kind = Kind::sched,
         .fields = {{.key = "state", .size = 1, .labels = {{label, 0}}}}});
  }

  void unfollowed_allocation() {
    fields_.put(std::uint64_t{0x1000});
    fields_.put(std::uint64_t{64});
    fields_.put(false);
    add({.name = std::string(model::kAllocName),
         .fields = {{.key = "address", .shape = Shape::pointer, .size = 8},
                    {.key = "weight", .size = 8},
                    {.key = "followed", .shape = Shape::boolean, .size = 1}}});
  }

  void on_thread(std::uint32_t tid, const std::string& name) { origin_ = {1, tid, "app", name}; }

 private:
  void add(EventType type, const Stack* stack = nullptr) {
    trace_->write({.type = &intern(std::move(type)),
                   .origin = &origin_,
                   .time = time_ += 1ms,
                   .span = 1,
                   .fields = fields_.bytes(),
                   .stack = stack});
    fields_.clear();
  }

  std::unique_ptr<Sink> trace_;
  Origin origin_{1, 1, "app", "first"};
  Time time_{1s};
  base::ByteBuffer fields_;
};

class Tables : public Profiler {
 protected:
  void SetUp() override {
    Script script(work_folder() / "t");
    script.samples(1, {"main"});
    script.span(Kind::begin, "job");
    script.samples(4, {"main", "walk", "walk", "leaf"});
    script.state("blocked");
    script.on_thread(2, "second");
    script.samples(3, {"main", "walk"});
    script.on_thread(1, "first");
    script.state("running");
    script.span(Kind::end, "job");
    script.state("preempted");
    script.state("running");
    script.samples(2, {"main", "leaf"});
  }

  // The lines after the heading, with single spaces.
  [[nodiscard]] Names rows(const Arguments& options) const {
    const std::string text = profile(options);
    Names found;
    for (const std::string& line : lines_of(text.substr(text.find("\n\n") + 2))) {
      std::istringstream words(line);
      std::string& row = found.emplace_back();
      for (std::string word; words >> word;) row.append(row.empty() ? "" : " ").append(word);
    }
    return found;
  }
};

TEST_F(Tables, SelfAndTotalCountARecursiveFunctionOnce) {
  EXPECT_THAT(profile({}), StartsWith("10 samples on cpu-clock: 10.0ms in 2 threads\n"));
  EXPECT_THAT(
      rows({}),
      ElementsAre("SELF TOTAL FUNCTION MODULE", "60.0% 6.00ms 60.0% 6.00ms leaf app",
                  "30.0% 3.00ms 70.0% 7.00ms walk app", "10.0% 1.00ms 100.0% 10.0ms main app"));
  EXPECT_THAT(rows({"--top", "1"}).back(), "and 2 more: see --top");
}

TEST_F(Tables, RowsCanBeLinesModulesOrThreads) {
  EXPECT_THAT(rows({"--by", "line"}), AllOf(Contains("40.0% 4.00ms 40.0% 4.00ms a.c:4 leaf"),
                                            Contains("20.0% 2.00ms 20.0% 2.00ms a.c:2 leaf")));
  EXPECT_EQ(rows({"--by", "module"}).at(1), "100.0% 10.0ms 100.0% 10.0ms app");
  EXPECT_EQ(rows({"--by", "thread"}).at(2), "30.0% 3.00ms 30.0% 3.00ms second 1/2");
}

TEST_F(Tables, CallersAndCalleesSplitAFunctionsTotal) {
  EXPECT_THAT(rows({"--callers", "leaf"}),
              ElementsAre("TOTAL CALLERS OF leaf", "40.0% 4.00ms walk", "20.0% 2.00ms main"));
  EXPECT_THAT(rows({"--callees", "main"}), ElementsAre("TOTAL CALLEES OF main", "70.0% 7.00ms walk",
                                                       "20.0% 2.00ms leaf", "10.0% 1.00ms [self]"));
}

TEST_F(Tables, FunctionIsFoundByItsShortNameIfNoOtherHasIt) {
  fs::remove_all(work_folder() / "t");
  Script(work_folder() / "t").samples(1, {"run", "db::run", "a::get", "b::get", "Map<int>::find"});
  EXPECT_THAT(rows({"--callers", "find"}),
              ElementsAre("TOTAL CALLERS OF Map<int>::find", "100.0% 1.00ms b::get"));
  EXPECT_EQ(rows({"--callers", "Map::find"}), rows({"--callers", "find"}));
  EXPECT_EQ(rows({"--callees", "run"}).at(1), "100.0% 1.00ms db::run");
  const Outcome unclear = lookback({"profile", "t", "--callers", "get"});
  EXPECT_EQ(unclear.status, 1);
  EXPECT_THAT(unclear.err, HasSubstr("'a::get' or 'b::get'"));
}

TEST_F(Tables, FoldedHasALineForEachStack) {
  EXPECT_EQ(profile({"--folded"}), "main 1\nmain;leaf 2\nmain;walk 3\nmain;walk;walk;leaf 4\n");
}

TEST_F(Tables, SpanKeepsOnlyItsOwnThreadAndTime) {
  EXPECT_EQ(profile({"--folded", "--span", "job"}), "main;walk;walk;leaf 4\n");
  EXPECT_THAT(lookback({"profile", "t", "--span", "jog"}).err, HasSubstr("no span named 'jog'"));
}

TEST_F(Tables, BlockedTimeLeavesPreemptionOut) {
  EXPECT_EQ(profile({"--folded", "--view", "blocked"}), "[blocked] 4000000\n");
}

TEST_F(Tables, DifferencePutsTheLargestChangeFirst) {
  {
    Script earlier(work_folder() / "earlier");
    earlier.samples(1, {"main", "leaf"});
    earlier.samples(4, {"main", "gone"});
  }
  const Names changes = rows({"--diff", "earlier"});
  EXPECT_EQ(changes.at(1), "+5.00ms 20.0% 1.00ms 60.0% 6.00ms leaf");
  EXPECT_EQ(changes.at(2), "-4.00ms 80.0% 4.00ms 0.0% - gone");
  EXPECT_THAT(profile({"--diff", "earlier", "--folded"}),
              HasSubstr("main;gone 4 0\nmain;leaf 1 2\n"));
}

TEST_F(Tables, RecordedNamesStayText) {
  fs::remove_all(work_folder() / "t");
  Script(work_folder() / "t").samples(1, {"main", "a;b\n\x1b[2Jc"});
  for (const Arguments& options : {Arguments{}, {"--by", "line"}, {"--callees", "main"}}) {
    EXPECT_THAT(profile(options), AllOf(HasSubstr("[2Jc"), Not(HasSubstr("\x1b"))));
  }
  EXPECT_THAT(lines_of(profile({"--folded"})),
              ElementsAre(AllOf(StartsWith("main;a:b"), Not(HasSubstr("\x1b")))));
}

TEST_F(Tables, LiveViewSaysWhatItCannotCount) {
  Script(work_folder() / "full").unfollowed_allocation();
  EXPECT_THAT(lookback({"profile", "full", "--view", "live"}).err,
              HasSubstr("1 allocation whose end was not followed"));
}

TEST_F(Tables, LongNameIsShortenedBetweenCharacters) {
  std::string name = "a";
  for (int at = 0; at < 60; ++at) name += "ö";
  fs::remove_all(work_folder() / "t");
  Script(work_folder() / "t").samples(1, {name + "z"});
  EXPECT_THAT(profile({}), HasSubstr("ö...ö"));
}

TEST_F(Tables, WhatIsMissingOrMistakenIsNamed) {
  const Outcome none = lookback({"profile", "t", "--view", "live"});
  EXPECT_EQ(none.status, 0);
  EXPECT_THAT(none.err, HasSubstr("'lookback record --alloc'"));
  EXPECT_THAT(lookback({"profile", "t", "--callers", "lef"}).err, HasSubstr("named 'lef'"));
  EXPECT_EQ(lookback({"profile", "t", "--by", "colour"}).status, 2);
  EXPECT_EQ(lookback({"profile", "t", "--callers", "leaf", "--folded"}).status, 2);

  fs::resize_file(work_folder() / "t/lookback/stacks", 40);
  const Outcome damaged = lookback({"profile", "t"});
  EXPECT_EQ(damaged.status, 3);
  EXPECT_THAT(damaged.out, AllOf(StartsWith("10 samples"), HasSubstr("[unknown]")));
}

}  // namespace
}  // namespace lookback::testing
