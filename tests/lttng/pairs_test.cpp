// --pair, which reads two events as a span.
#include "lttng/fixture.hpp"
#include "lttng/made_trace.hpp"

namespace lookback::testing {
namespace {

class PairedEvents : public BesideLttng {
 protected:
  static std::string start_at(int time, int tid, const char* job = "") {
    return MadeTrace::event(0, time, 41, tid, job);
  }
  static std::string done_at(int time, int tid, const char* job = "") {
    return MadeTrace::event(1, time, 41, tid, job);
  }

  void write_trace(const std::string& packets) const {
    MadeTrace{{{"app:start", "string job;"}, {"app:done", "string job;"}}, "i32 vpid; i32 vtid;"}
        .write(work_folder() / "trace", {packets});
  }

  [[nodiscard]] Json durations(const std::string& pair) const {
    Records ends = print("trace", {"--pair", pair});
    std::erase_if(ends, [](const Json& record) { return record["kind"] != "end"; });
    return column(ends, "/duration_ns");
  }
};

TEST_F(PairedEvents, NestOnEachThread) {
  write_trace(MadeTrace::packet(0, 0, 99,
                                done_at(1, 1) + start_at(10, 1) + start_at(11, 2) +
                                    start_at(20, 1) + done_at(25, 1) + done_at(30, 1) +
                                    done_at(61, 2)));
  EXPECT_EQ(durations("app:start,app:done"), parse_json("[null, 5, 20, 50]"));

  const Arguments pair{"--pair", " job = app:start, app:done"};
  EXPECT_EQ(column(print("trace", join(pair, {"--since=60ns"})), "/duration_ns"),
            parse_json("[50]"));
  succeeded(lookback(join({"snapshot", "trace", "-o", "spans"}, pair)));
  EXPECT_EQ(column(print("spans", {"--events", "job", "--filter", "duration > 10ns"}), "/tid"),
            parse_json("[1, 2]"));
}

TEST_F(PairedEvents, KeyJoinsThemAcrossThreads) {
  write_trace(MadeTrace::packet(0, 0, 99,
                                start_at(10, 1, "a") + start_at(20, 1, "b") + done_at(35, 2, "a") +
                                    done_at(40, 1, "c") + done_at(70, 3, "b")));
  EXPECT_EQ(durations("app:start,app:done,job"), parse_json("[25, null, 50]"));
  EXPECT_EQ(durations("app:start,app:done,vtid"), parse_json("[null, 20, null]"));
}

TEST_F(PairedEvents, AreNeverJoinedAcrossALoss) {
  write_trace(MadeTrace::packet(0, 0, 20, start_at(10, 1)) +
              MadeTrace::packet(0, 20, 40, done_at(30, 1), 2) +
              MadeTrace::packet(0, 40, 60, start_at(50, 1) + done_at(57, 1), 2));
  EXPECT_EQ(durations("app:start,app:done"), parse_json("[null, 7]"));
  EXPECT_EQ(durations("app:start,app:done,job"), parse_json("[null, 7]"));
}

TEST_F(PairedEvents, MistakesAreNamed) {
  write_trace(MadeTrace::packet(0, 0, 9, start_at(1, 0) + done_at(2, 0)));
  const auto expect = [&](const std::string& pair, int status, const std::string& words) {
    const Outcome outcome = lookback({"print", "trace", "--pair", pair});
    EXPECT_EQ(outcome.status, status) << pair;
    EXPECT_THAT(outcome.err, ::testing::HasSubstr(words));
  };
  for (const char* const pair : {"a", "a,", "=a,b", "a,b,c,d", ""}) {
    expect(pair, 2, "is not [NAME=]BEGIN,END[,KEY]");
  }
  expect("a,a", 2, "'a' is named twice");
  expect("app:start,app:dome", 0, "no 'app:start' was followed by a 'app:dome'");
  expect("app:start,app:done,id", 0, "with the same 'id'");
  expect("app:start,app:done", 0, "no thread ids");
}

}  // namespace
}  // namespace lookback::testing
