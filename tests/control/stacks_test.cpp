// A follower's stack lasts only as long as its record, so whatever holds records must copy it.
#include <set>

#include "control/fixture.hpp"

namespace lookback::testing {
namespace {

class FollowedStacks : public Live {
 protected:
  void SetUp() override {
    if (__GLIBC_MINOR__ < 35) GTEST_SKIP() << "modules are found only from glibc 2.35 on";
    launch({{"LOOKBACK_CONTEXT", "stack"}});
    tell("sites");
  }

  // Has the service record at several depths, and end. Gives the stacks of all that it recorded.
  Json record_and_end() {
    for (const char* order : {"begin 1", "descend 6", "end 1", "alarm 1", "descend 2"}) tell(order);
    const Json stacks = stacks_in(print(pid()));
    EXPECT_GE(std::set(stacks.begin(), stacks.end()).size(), 5U);
    service().kill();
    return stacks;
  }

  static Json stacks_in(const Records& records) { return column(records, "/stack"); }
};

TEST_F(FollowedStacks, AreSavedByWatch) {
  const Arguments watch{"watch", pid(), "--events", "alarm", "--before", "1h", "--after", "1h"};
  Child plain = start_until(join(watch, {"-o", "plain"}), "watching");
  Child packed = start_until(join(watch, {"-o", "packed", "--pack"}), "watching");
  const Json stacks = record_and_end();
  for (Child* watcher : {&plain, &packed})
    EXPECT_EQ(stacks_in(print(watcher->read_line())), stacks);
}

TEST_F(FollowedStacks, AreSavedByAWatchThatRecords) {
  Child watcher = start_until({"watch", pid(), "--children", "-o", "caught", "--events", "alarm",
                               "--before", "1h", "--after", "1h"},
                              "Ctrl-C");
  const Json stacks = record_and_end();
  EXPECT_EQ(stacks_in(print(watcher.read_line())), stacks);
}

TEST_F(FollowedStacks, AreGivenByTailRecordAndArchive) {
  Child tail = start_lookback({"tail", pid(), "--json"});
  tail.read_line();
  Child recorder = start_until({"record", "-o", "trace", "--pid", pid()}, "recording to");
  Child archive = start_until({"archive", "-o", "history"}, "archiving");
  const Json stacks = record_and_end();
  EXPECT_EQ(stacks_in(parse_records(tail.wait().out)), stacks);
  EXPECT_EQ(recorder.wait().status, 0);
  EXPECT_EQ(stacks_in(print("trace")), stacks);
  archive.signal(SIGTERM);
  EXPECT_EQ(archive.wait().status, 0);
  EXPECT_EQ(stacks_in(print("history")), stacks);
}

}  // namespace
}  // namespace lookback::testing
