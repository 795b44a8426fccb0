// Each stall is explained from the buffer of a killed process, which could not use perf events.
#include "why/fixture.hpp"

namespace lookback::testing {
namespace {

struct Cause {
  std::string name;
  std::string cause;
  std::string verdict;  // a pattern, in which T is a time
};

std::ostream& operator<<(std::ostream& stream, const Cause& cause) { return stream << cause.name; }

const std::vector<Cause> kCauses{
    {"fsync", "blocked", R"(it waited T in fsync\(/.*/journal\), called from flush_journal\.)"},
    {"sqlite_fsync", "blocked",
     R"(it waited T in fdatasync\(/.*/shop.db\), called from save_order through sqlite3_exec)"},
    {"sqlite_busy", "blocked",
     R"(it waited T in [a-z]*sleep \([0-9]+ times\), called from save_order through sqlite3_exec)"},
    {"tcp_peer", "blocked",
     R"(it waited T in recv\(127.0.0.1:[0-9]+\), called from ask_backend(, for helper .*)?\.)"},
    {"unix_peer", "blocked",
     R"(it waited T in recv\(backend.sock \(pid [0-9]+\)\), called from ask_backend(, for helper .*)?\.)"},
    {"empty_pipe", "blocked",
     R"(it waited T in read\(pipe:.*\), called from read_command(, for helper .*)?\.)"},
    {"full_pipe", "blocked", R"(it waited T in write\(pipe:.*\), called from write_log\.)"},
    {"poll", "blocked",
     R"(it waited T in poll\(pipe:.*\), called from await_reply(, for helper .*)?\.)"},
    {"sleep", "blocked", R"(it waited T in usleep, called from back_off\.)"},
    {"short_sleeps", "blocked",
     R"(it was asleep or blocked for T, in [0-9,]+ short waits|in usleep( \([0-9,]+ times\))?, called from back_off)"},
    {"flock", "blocked", R"(it waited T in flock\(/.*/spool\), called from lock_spool\.)"},
    {"range_lock", "blocked",
     R"(in fcntl\(/.*/table\), called from lock_range, while process [0-9]+ had that lock)"},
    {"open_fifo", "blocked", R"(it waited T in open\(feed\), called from open_feed\.)"},
    {"busy_holder", "lock",
     R"(in look_up_cache for mutex cache_mutex, which helper .* held in refresh_cache while it (ran for about T, mostly in (count_to|spin)|spent))"},
    {"syncing_holder", "lock",
     R"(which helper .* held in refresh_cache while it waited T in fsync\(/.*/journal\), called from flush_journal)"},
    {"writer", "lock",
     R"(in search_index for read lock index_lock, which helper .* held in rebuild_index while it waited T in usleep)"},
    {"condition", "condition",
     R"(for condition work_done, called from await_work.*, until helper .* woke it; meanwhile that thread waited T in usleep)"},
    {"semaphore", "blocked",
     R"(for semaphore free_slots, called from take_slot, until helper .* woke it)"},
    {"future", "blocked",
     R"(for futex 0x.*, called from await_price through std::future::get, until helper .* woke it)"},
    {"join", "blocked", R"(in pthread_join, called from finish_helper.*, for helper .* to end)"},
    {"child", "blocked",
     R"(it waited T in waitpid\(process [0-9]+\), called from reap_converter\.)"},
    {"system", "blocked", R"(it waited T in system.*, called from run_script\.)"},
    {"inside_libc", "blocked", R"(it was asleep or blocked for T\.)"},
    {"cpu", "running", R"(it ran for T, mostly in (count_to|spin))"},
    {"page_faults", "page_faults",
     R"(it took 6[0-9],[0-9]+ page faults in about T.* in fill_table)"},
    {"no_cpu", "preempted", R"(it was pre-empted for T)"},
};

class Planted : public Why, public ::testing::WithParamInterface<Cause> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(program("causes")))
      GTEST_SKIP() << "missing package: libsqlite3-dev";
  }

  // Gives the pid.
  [[nodiscard]] std::string run_and_kill(const Arguments& arguments) const {
    for (const auto& left : std::filesystem::directory_iterator(work_folder()))
      std::filesystem::remove(left);
    Child server = start(join({WHY_CONFINE, "no-perf", program("causes")}, arguments),
                         {{"LOOKBACK_SIZE", "256k"}});
    EXPECT_EQ(server.read_line(), "ready");
    server.kill();
    return server.pid_text();
  }

  void expect_verdict(const Arguments& more) const {
    const Cause& planted = GetParam();
    Json answer;
    // On a busy machine, waiting for a CPU can truly be the larger part.
    ASSERT_TRUE(wait_until([&] {
      answer = json_of({"explain", run_and_kill(join({planted.name}, more)), "request", "--filter",
                        "id == 100"});
      return answer.at("cause") != "preempted" || planted.cause == "preempted";
    }));
    std::string pattern = planted.verdict;
    for (std::size_t at = 0; (at = pattern.find(" T", at)) != std::string::npos;)
      pattern.replace(at + 1, 1, "[0-9.]+m?s");
    EXPECT_THAT(answer.at("verdict").get<std::string>(), ContainsRegex(pattern));
    EXPECT_EQ(answer.at("cause"), planted.cause);
    EXPECT_EQ(answer.at("unusual"), true);
    EXPECT_EQ(answer.at("span").contains("kept_outlier"), !more.empty());
    std::int64_t sum = 0;
    for (const Json& time : answer.at("span").at("states")) {
      EXPECT_GE(time, 0);
      sum += time.get<std::int64_t>();
    }
    EXPECT_EQ(sum, answer.at("span").at("duration_ns"));
  }
};

TEST_P(Planted, IsNamed) { expect_verdict({}); }

// An event has 22 bytes.
TEST_P(Planted, IsNamedAfterTheRingHasWrappedAHundredTimes) { expect_verdict({"1200000"}); }

INSTANTIATE_TEST_SUITE_P(Cause, Planted, ::testing::ValuesIn(kCauses),
                         ::testing::PrintToStringParamName());

TEST_F(Planted, NothingIsBlamedInAHealthyRun) {
  const std::string pid = run_and_kill({"none"});
  const Json summary = json_of({"summary", pid});
  for (const Json& span : summary.at("unusual")) EXPECT_EQ(span.at("cause"), "preempted") << span;
  EXPECT_THAT(json_of({"explain", pid, "request"}).at("span").at("waits"), IsEmpty());
}

TEST_F(Planted, ASnapshotAndARecordingGiveTheSameAnswer) {
  const std::string pid = run_and_kill({"syncing_holder", "1200000"});
  const Arguments question{"request", "--filter", "id == 100"};
  ASSERT_EQ(lookback({"snapshot", pid, "-o", "saved"}).status, 0);
  EXPECT_EQ(json_of(join({"explain", "saved"}, question)),
            json_of(join({"explain", pid}, question)));
  EXPECT_EQ(json_of({"summary", "saved"}), json_of({"summary", pid}));
  EXPECT_THAT(text_of({"profile", "saved", "--view", "blocked", "--top", "100"}),
              HasSubstr("flush_journal"));
  for (const char* format : {"perfetto", "chrome", "csv"})
    EXPECT_EQ(lookback({"export", "saved", "--format", format, "-o", format}).status, 0);
  EXPECT_EQ(run({"babeltrace2", "saved", "-o", "dummy"}).status, 0);

  ASSERT_EQ(
      lookback({"record", "-o", "recorded", "--", program("causes"), "syncing_holder"}).status, 0);
  EXPECT_THAT(text_of(join({"explain", "recorded"}, question)),
              ContainsRegex("refresh_cache while it waited .* in fsync"));
}

}  // namespace
}  // namespace lookback::testing
