// One round in CI. scripts/soak asks for more through SOAK_EVENTS, SOAK_FAULTS and SOAK_SEED.
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <random>

#include "buffer/control.hpp"
#include "buffer/finder.hpp"
#include "control/fixture.hpp"
#include "e2e/progress_file.hpp"

namespace lookback::testing {
namespace {

std::uint64_t asked_for(const char* variable, std::uint64_t usual) {
  const char* const text = std::getenv(variable);
  return text != nullptr ? std::stoull(text) : usual;
}

// The most memory that a running process has had, files that it maps included.
std::uint64_t peak_kib(const Child& child) {
  const std::string status = read_file("/proc/" + child.pid_text() + "/status");
  return std::stoull(status.substr(status.find("VmHWM:") + 6));
}

class Soak : public Live {
 protected:
  static constexpr std::uint64_t kFaultsInARound = 50;
  static constexpr std::uint64_t kLargestRingKib = 2048;

  // The life of one writing process, which ends by SIGKILL.
  void play_round(const std::string& lanes, std::uint64_t events_a_fault) {
    const ProgressFile progress(work_folder() / "progress");
    Child writer = start(program({"endless", std::to_string(ProgressFile::kWriters), "progress"}),
                         {{"LOOKBACK_CHANNELS", "default: size=256k lanes=" + lanes}});
    ASSERT_TRUE(wait_until([&] { return progress.total() != 0; }));
    writer_pid_ = writer.pid_text();
    const buffer::Buffers buffers =
        buffer::find_process(writer_pid_, buffer::Access::write, buffer::Wanted::running);
    Child paused = follow("");
    killed_.emplace(follow(""));
    before_the_kills_ = 0;
    start_recorder();

    for (std::uint64_t fault = 0; fault < kFaultsInARound && !HasFailure(); ++fault) {
      const std::uint64_t due = progress.total() + random_() % (2 * events_a_fault + 1);
      buffer::Control(*buffers.front()).resize(0, (16 + random_() % (kLargestRingKib - 16)) << 10);
      ASSERT_TRUE(wait_until([&] { return progress.total() > due; })) << "the writers hang";
      strike(writer, paused);
    }
    paused.signal(SIGCONT);
    recorder_->signal(SIGCONT);
    if (!CONTROL_IS_SANITIZED) {
      EXPECT_LT(peak_kib(writer), 32 << 10);
      EXPECT_LT(peak_kib(paused), 64 << 10);
    }
    writer.kill();
    events_ += progress.total();
    faults_ += kFaultsInARound + 1;
    check_books(paused, progress.total());
    // Lanes over the quota of a shrunk ring may keep their leases.
    EXPECT_LT(bytes_held(buffers.front()->path()), 2 * kLargestRingKib << 10);
    EXPECT_EQ(lookback({"clean"}).status, 0);
    EXPECT_THAT(buffer_files(), IsEmpty());
  }

  const std::uint64_t seed_ = asked_for("SOAK_SEED", 1);
  std::uint64_t events_ = 0;
  std::uint64_t checked_ = 0;
  std::uint64_t faults_ = 0;

 private:
  Child follow(const std::string& cursor) {
    Child follower = start({CONTROL_FOLLOWER, "follow", writer_pid_, cursor});
    follower.read_line();
    return follower;
  }

  void start_recorder() {
    std::filesystem::remove_all(work_folder() / "trace");
    const std::string mode = random_() % 2 == 0 ? "discard" : "overwrite";
    recorder_.emplace(start_until({"record", "-o", "trace", "--pid", writer_pid_, "--mode", mode},
                                  "recording to"));
  }

  Progress sound(const Outcome& outcome) {
    EXPECT_EQ(outcome.err, "");
    Progress progress(outcome.out);
    checked_ += progress.read;
    return progress;
  }

  void strike(Child& writer, Child& paused) {
    const std::uint64_t choice = random_() % 10;
    if (choice < 3) {
      // Readers go on meanwhile, with the writers at any instruction.
      writer.stop();
      EXPECT_EQ(lookback({"print", writer_pid_, "--last", "1"}).status, 0);
      writer.signal(SIGCONT);
    } else if (choice < 7) {
      Child& reader = choice < 5 ? paused : *recorder_;
      reader.signal(SIGCONT);
      reader.stop();
      if (random_() % 2 == 0) reader.signal(SIGCONT);
    } else if (choice < 9) {
      const Progress progress = sound(killed_->kill());
      before_the_kills_ += progress.accounted;
      killed_.emplace(follow(progress.cursor));
    } else {
      recorder_->kill();
      sound(run({CONTROL_FOLLOWER, "open", "trace"}));
      start_recorder();
    }
  }

  void check_books(Child& paused, std::uint64_t returned) {
    const std::uint64_t written = sound(run({CONTROL_FOLLOWER, "open", writer_pid_})).accounted;
    // A call that had not returned may have been recorded, or be torn.
    EXPECT_GE(written, returned);
    EXPECT_LE(written, returned + ProgressFile::kWriters);
    EXPECT_EQ(sound(paused.wait()).accounted, written);
    EXPECT_EQ(sound(killed_->wait()).accounted + before_the_kills_, written);
    EXPECT_EQ(recorder_->wait().status, 0);
    EXPECT_EQ(sound(run({CONTROL_FOLLOWER, "open", "trace"})).accounted, written);
  }

  std::mt19937_64 random_{seed_};
  std::string writer_pid_;
  std::optional<Child> killed_;
  std::optional<Child> recorder_;
  std::uint64_t before_the_kills_ = 0;
};

TEST_F(Soak, KillsAndStopsLeaveExactCountsNoWrongRecordAndNoLeak) {
  const std::uint64_t least_events = asked_for("SOAK_EVENTS", 1);
  const std::uint64_t least_faults = std::max(asked_for("SOAK_FAULTS", 1), kFaultsInARound);
  const std::string kLanes[] = {"own", "cpu", "own", "global"};
  for (std::size_t round = 0; (events_ < least_events || faults_ < least_faults) && !HasFailure();
       ++round) {
    SCOPED_TRACE("seed " + std::to_string(seed_) + ", round " + std::to_string(round));
    play_round(kLanes[round % std::size(kLanes)], least_events / least_faults);
  }
  std::cout << events_ << " events, " << faults_ << " kills and stops, " << checked_
            << " records checked\n";
}

}  // namespace
}  // namespace lookback::testing
