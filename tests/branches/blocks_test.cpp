#include "branches/fixture.hpp"
#include "ring/encoding.hpp"

namespace lookback::testing {
namespace {

class Blocks : public Traced {
 protected:
  static std::size_t count_of(const Records& records, const std::string& edge) {
    return static_cast<std::size_t>(std::ranges::count(branches_in(records), "block " + edge));
  }
};

TEST_F(Blocks, AgreeWithSteppingOnTheCallsOfAProgram) {
  SKIP_UNLESS_STEPPABLE();
  const std::set<std::string> own{"work", "branchy", "leaf", "fib"};
  Texts stepped;
  for (const Json& branch :
       record({"--branches", "--within", "work"}, {program("plain"), "work"})) {
    if (branch["fields"]["how"] == "call" && own.contains(function_of(branch, "to"))) {
      stepped.push_back(function_of(branch, "to"));
    }
  }
  // A function is called when its first block runs.
  std::map<std::string, Json> first_blocks;
  Texts compiled;
  for (const Json& branch :
       named(record({"--branches"}, {program("blocks"), "work"}), "lookback.branch")) {
    const std::string function = function_of(branch, "to");
    const Json& address = branch["to"]["address"];
    if (own.contains(function) &&
        first_blocks.try_emplace(function, address).first->second == address) {
      compiled.push_back(function);
    }
  }
  EXPECT_THAT(recorded_.err, HasSubstr("from compiled-in blocks"));
  EXPECT_EQ(stepped.size(), 28U);
  EXPECT_EQ(compiled, stepped);
}

TEST_F(Blocks, EachStartsWhereTheOneBeforeEnded) {
  const Records branches =
      record({"--branches", "--size", "16k"}, {program("blocks"), "spin", "1500"});
  EXPECT_EQ(count_of(branches, "spin leaf"), 1500U);
  EXPECT_EQ(branches.front()["from"]["address"], "0x0");
  for (std::size_t at = 1; at < branches.size(); ++at) {
    ASSERT_EQ(branches[at]["from"], branches[at - 1]["to"]) << at;
    ASSERT_EQ(branches[at]["seq"], at);
  }
}

TEST_F(Blocks, LastOnesOfADeadProcessNameTheGuiltyFunction) {
  for (const auto& [arguments, guilty] :
       std::map<Arguments, std::string>{{{"wild", "1230"}, "jump_wild"}, {{"smash"}, "smash"}}) {
    const std::string source = run_to_its_end(join({program("blocks")}, arguments));
    EXPECT_NE(recorded_.signal, 0) << recorded_;
    const Json last = print(source, {"--last", "1"}).at(0);
    EXPECT_EQ(function_of(last, "to"), guilty);
    EXPECT_THAT(last["to"].value("file", ""), ::testing::EndsWith("subject.c"));
  }
}

TEST_F(Blocks, WrappedRingHasExactCountsAndUnderFiveBytesABlock) {
  const Arguments command{program("blocks"), "spin", "4000"};
  const std::size_t written =
      lines_of(lookback({"print", "--json", run_to_its_end(command)}).out).size();
  const Records records = print(run_to_its_end(command, {{"LOOKBACK_SIZE", "32k"}}));
  const Records kept = named(records, "lookback.branch");
  EXPECT_EQ(Totals(records).lost + kept.size(), written);
  EXPECT_EQ(kept.front()["from"]["address"], "0x0");
  // One of the eight sub-buffers is only partly filled.
  EXPECT_GT(kept.size(), 28 * 1024 / 5);
}

TEST_F(Blocks, KeepTheirOrderWithEventsInEveryKindOfLane) {
  for (const Environment& environment : {Environment{},
                                         {{"LOOKBACK_CLOCK", "monotonic"}},
                                         {{"LOOKBACK_CHANNELS", "default:lanes=global"}}}) {
    const Records records = print(run_to_its_end({program("blocks"), "work"}, environment));
    const auto event =
        std::ranges::find(records, Json("worked"), [](const Json& each) { return each["name"]; });
    ASSERT_NE(event, records.end());
    EXPECT_EQ(count_of({records.begin(), event}, "branchy leaf"), 3U);
    EXPECT_EQ(count_of({event, records.end()}, "branchy leaf"), 0U);
  }
}

TEST_F(Blocks, AreSwitchedWhileRunningAndInventNoBranchOverThePause) {
  Child child = start({program("blocks"), "serve"});
  child.read_line();
  for (const char* const verb : {"disable", "enable"}) {
    ASSERT_EQ(lookback({verb, child.pid_text(), "lookback.branch"}).status, 0);
    child.write_line("");
    child.read_line();
  }
  const Records records = print(child.pid_text());
  EXPECT_EQ(count_of(records, "branchy leaf"), 3U);
  EXPECT_THAT(branches_in(records), Contains(ContainsRegex("^block 0x0 (serve|work)$")));
  child.finish();
}

TEST_F(Blocks, OfThreadsAndChildrenAreTheirOwn) {
  std::map<int, int> calls;
  for (const Json& branch : record({}, {program("blocks"), "family"})) {
    if (function_of(branch, "to") == "leaf") ++calls[branch["tid"].get<int>()];
  }
  EXPECT_THAT(calls, ::testing::SizeIs(4));
  EXPECT_THAT(calls, ::testing::Each(::testing::Pair(::testing::_, 5)));
}

TEST_F(Blocks, KeepTheirNamesInATraceAndGetNoWrongOnesFromAnotherFile) {
  const std::filesystem::path copy = work_folder() / "copy";
  std::filesystem::copy_file(program("blocks"), copy);
  const std::string source = run_to_its_end({copy, "spin"});
  ASSERT_EQ(lookback({"snapshot", source, "-o", "saved"}).status, 0);
  std::filesystem::remove(copy);
  std::filesystem::copy_file(program("plain"), copy);
  EXPECT_EQ(count_of(print("saved"), "spin leaf"), 5U);
  EXPECT_THAT(branches_in(print(source)), ::testing::Each(HasSubstr(" copy+0x")));
  const Outcome other_reader = run({"babeltrace2", "saved"});
  EXPECT_EQ(other_reader.status, 0) << other_reader;
  EXPECT_THAT(other_reader.out, ContainsRegex("lookback.branch: .*from = 0x.*\"block\""));
}

TEST_F(Blocks, ShowInThePanicDump) {
  run_to_its_end({program("blocks"), "wild", "1230"}, {{"LOOKBACK_PANIC", "3"}});
  EXPECT_THAT(lines_of(recorded_.err),
              Contains(HasSubstr("lookback.branch traced_blocks+0x")).Times(3));
}

TEST(ShortRecord, KeepsEveryValueAndIsNoOtherItem) {
  for (const std::uint32_t value : {0U, 1U, 0xFFFFU, 0x1'0000U, ring::ShortRecord::kValues - 1}) {
    const auto record = ring::ShortRecord::of(value);
    EXPECT_EQ(record.value(), value);
    EXPECT_TRUE(ring::ShortRecord::starts_with(static_cast<ring::Tag>(record.bits & 0xFFFF)));
  }
  EXPECT_FALSE(ring::ShortRecord::starts_with(static_cast<ring::Tag>(ring::kMaxTypes - 1)));
  EXPECT_FALSE(ring::ShortRecord::starts_with(ring::Tag::loss));
}

}  // namespace
}  // namespace lookback::testing
