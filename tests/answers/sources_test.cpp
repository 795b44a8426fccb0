#include "answers/script.hpp"
#include "model/branches.hpp"

namespace lookback::testing {
namespace {

// Two hosts whose processes, threads and spans all have the same numbers.
class SeveralSources : public Answers {
 protected:
  SeveralSources() {
    save(Script().span(1ms, 3ms, "job", Payload().text("host", "a")), "a");
    save(Script().span(2ms, 9ms, "job", Payload().text("host", "b")), "b");
  }
};

TEST_F(SeveralSources, PrintMergesByTimeAndNamesTheSource) {
  const Records records = parse_records(text_of({"print", "b", "a", "--json"}));
  EXPECT_EQ(column(records, "/source"), parse_json(R"(["a", "b", "a", "b"])"));
  EXPECT_EQ(column(records, "/duration_ns"), parse_json("[null, null, 2000000, 7000000]"));
  EXPECT_THAT(text_of({"print", "a", "b"}), HasSubstr("  b  41/43  worker           info   > job"));
  EXPECT_FALSE(print("a").front().contains("source"));
}

TEST_F(SeveralSources, StatsKeepsEqualPidsApart) {
  const Json job = json_of({"stats", "a", "b", "--by", "source"}).at("spans").at(0);
  EXPECT_EQ(column(job.at("groups"), "/max_ns"), parse_json("[2000000, 7000000]"));
  expect_members(job.at("slowest").at(0), R"({"source":"b", "fields":{"host":"b"}})");
}

TEST_F(SeveralSources, ProfileAddsThemUpAndKeepsTheirSpansApart) {
  save(Script().span(1ms, 5ms, "job").sample(2ms, {"inside"}), "c");
  save(Script().sample(3ms, {"outside"}).sample(4ms, {"inside"}), "d");
  EXPECT_EQ(text_of({"profile", "c", "d", "--folded"}), "inside 2\noutside 1\n");
  EXPECT_EQ(text_of({"profile", "c", "d", "--folded", "--span", "job"}), "inside 1\n");
}

TEST_F(SeveralSources, ACallInOneIsNoCallerInAnother) {
  const auto call = [](Duration from, Duration until, const std::string& function) {
    return Script()
        .add(from, call_edge(Kind::begin, function))
        .add(until, call_edge(Kind::end, function));
  };
  save(call(1ms, 9ms, "serve"), "c");
  save(call(2ms, 3ms, "parse"), "d");
  EXPECT_THAT(text_of({"profile", "c", "d", "--view", "calls"}),
              ::testing::AllOf(HasSubstr("serve"), HasSubstr("parse"), Not(HasSubstr("TAKEN"))));
}

TEST_F(SeveralSources, EqualBranchesInTwoAreNoLoop) {
  const model::BranchFields fields = model::branch_fields(0x10, 0x20, BranchKind::call);
  const samples::Sample branch{.type = &model::branch_type(),
                               .fields = std::string(base::text_of(fields))};
  for (const char* name : {"c", "d"}) {
    save(Script().add(1ms, branch, model::branch_stack({}, {})), name);
  }
  EXPECT_THAT(
      text_of({"print", "c", "d"}),
      ::testing::AllOf(HasSubstr("  c  41/43"), HasSubstr("  d  41/43"), Not(HasSubstr("times:"))));
}

TEST_F(SeveralSources, OneThatIsMissingOrNamedTwiceIsRefused) {
  expect_refusal({"stats", "a", "c"}, 1, "no such file or folder: 'c'");
  expect_refusal({"stats", "a", "./a/"}, 2, "the same source");
}

}  // namespace
}  // namespace lookback::testing
