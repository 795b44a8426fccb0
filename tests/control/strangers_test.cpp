// Other users, and buffers that can't be trusted.
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <random>

#include "control/fixture.hpp"
#include "ring/geometry.hpp"
#include "ring/sanitizer.hpp"

namespace lookback::testing {
namespace {

class OtherUsers : public Live {
 protected:
  static constexpr uid_t kOwner = 65534;

  void SetUp() override {
    if (geteuid() != 0) GTEST_SKIP() << "only root can act as two users";
    // The build folder may be closed to them.
    std::filesystem::permissions(work_folder(), std::filesystem::perms::all);
    std::filesystem::copy(CONTROL_SERVICE, work_folder() / "service");
    std::filesystem::copy(command_path(), work_folder() / "lookback");
    ASSERT_EQ(chown(buffer_folder().c_str(), kOwner, kOwner), 0);
    launch({}, as_user(kOwner, {"./service"}));
    tell("ticks 10");
  }

  static Arguments as_user(uid_t user, const Arguments& command) {
    const std::string id = std::to_string(user);
    return join({"setpriv", "--reuid", id, "--regid", id, "--clear-groups"}, command);
  }
};

TEST_F(OtherUsers, GetNothing) {
  const std::string file = buffer_files().at(0);
  for (const Arguments& command : std::vector<Arguments>{{"print", pid()},
                                                         {"print", file},
                                                         {"tail", pid()},
                                                         {"list", pid()},
                                                         {"disable", pid(), "*"},
                                                         {"record", "-o", "out", "--pid", pid()}}) {
    for (const Environment& folder : {Environment{}, {{"LOOKBACK_DIR", work_folder()}}}) {
      const Outcome outcome = run(as_user(kOwner - 1, join({"./lookback"}, command)), folder);
      EXPECT_TRUE(is_refusal(outcome, 1, {}));
      EXPECT_THAT(outcome.err, ::testing::ContainsRegex("ermission denied|another user"));
      EXPECT_EQ(outcome.out, "");
    }
  }
  EXPECT_THAT(lines_of(run(as_user(kOwner, {"./lookback", "print", pid(), "--json"})).out),
              SizeIs(10));
}

TEST_F(OtherUsers, AreNamedWhenRootsCommandSwitchesToOne) {
  const Outcome outcome =
      lookback(join({"record", "-o", "trace", "--"}, as_user(kOwner, {"./service"})),
               {{"LOOKBACK_DIR", work_folder() / "roots"}});
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("ran as user 65534"), Not(HasSubstr("none lost")),
                                 Not(HasSubstr("linked with"))));
}

TEST_F(OtherUsers, AreReadAndControlledByRoot) {
  control("resize", {"16M"});
  EXPECT_THAT(recorded_by("ticks 3"), SizeIs(3));
}

TEST_F(OtherUsers, CannotLeadRootToAnotherFileByALink) {
  service().kill();
  const std::filesystem::path place = buffer_files().at(0);
  const TemporaryFolder roots("/dev/shm");
  const std::filesystem::path secret = roots.path() / place.filename();
  std::filesystem::copy(place, secret);
  const std::string before = read_file(secret);
  for (const bool is_symbolic : {true, false}) {
    std::filesystem::remove(place);
    is_symbolic ? std::filesystem::create_symlink(secret, place)
                : std::filesystem::create_hard_link(secret, place);
    EXPECT_TRUE(is_refusal(attempt("print"), 1, {"no buffer"}));
    EXPECT_TRUE(is_refusal(attempt("clear"), 1, {"no buffer"}));
    EXPECT_EQ(lookback({"ps"}).out, "");
    EXPECT_EQ(lookback({"clean"}).status, 0);
  }
  EXPECT_TRUE(read_file(secret) == before);
}

class DamagedBuffers : public Live {
 protected:
  void expect_no_crash(const Arguments& command) {
    const Outcome outcome = lookback(command);
    EXPECT_THAT(outcome.status, ::testing::AnyOf(0, 1, 2, 3)) << command[0] << ": " << outcome.err;
    EXPECT_THAT(outcome.err, Not(HasSubstr("Sanitizer"))) << command[0];
  }
};

TEST_F(DamagedBuffers, ThatAreCutShortGiveWhatIsLeftAndStatusThree) {
  launch({{"LOOKBACK_SIZE", "256k"}});
  tell("ticks 4000");
  service().kill();
  const std::filesystem::path file = buffer_files().at(0);
  ring::ChannelShape shape{};
  shape.size = 256 * ring::kKiB;
  std::filesystem::resize_file(file,
                               ring::kChannelsOffset + ring::rings_size({&shape, 1}) - 200'000);
  const Outcome outcome = attempt("print", {"--json"});
  EXPECT_TRUE(outcome.status == 3 && outcome.err.find("cut short") != std::string::npos) << outcome;
  const Records records = parse_records(outcome.out);
  EXPECT_TRUE(ticks_are_sound(records));
  EXPECT_GT(Totals(records).read, 0U);
  EXPECT_GT(Totals(records).lost_to("damaged"), 0U);
}

TEST_F(DamagedBuffers, ThatShrinkUnderReadersCrashNone) {
  if (LOOKBACK_UNDER_TSAN) GTEST_SKIP() << "TSan deadlocks on a fault inside an atomic operation";
  for (const std::uint64_t size : {ring::kChannelsOffset + 200'000, ring::kChannelsOffset, 0UL}) {
    launch({{"LOOKBACK_SIZE", "256k"}});
    tell("ticks 1");
    Child follower = start_lookback({"tail", pid()});
    follower.read_line();
    Child recorder = start_until({"record", "-o", "trace", "--force", "--pid", pid()}, "recording");
    follower.stop();
    recorder.stop();
    tell("ticks 4000");
    service().kill();
    std::filesystem::resize_file(buffer_files().at(0), size);
    for (Child* reader : {&follower, &recorder}) {
      reader->signal(SIGCONT);
      const Outcome outcome = reader->wait();
      EXPECT_EQ(outcome.signal, 0) << outcome;
      EXPECT_THAT(outcome.err, HasSubstr("cut short")) << size;
    }
    std::filesystem::remove(buffer_files().at(0));
  }
}

// A stopped owner keeps the buffer alive, so the commands that change it go all the way too.
TEST_F(DamagedBuffers, WithRandomWordsCrashNoCommand) {
  std::mt19937_64 random(20);
  for (int round = 0; round < 25; ++round) {
    SCOPED_TRACE(round);
    launch({{"LOOKBACK_SIZE", "32k"}});
    tell("sites");
    control("mark", {"shared"});
    tell("ticks 200");
    service().stop();
    const std::filesystem::path file = buffer_files().at(0);
    const std::string bytes = read_file(file);
    std::vector<std::size_t> in_use[2];
    for (std::size_t at = 16; at < bytes.size(); at += 4) {
      // The records outnumber the words that describe them.
      const bool is_record = at > ring::kChannelsOffset + ring::kLanes * sizeof(ring::Lane) + 4096;
      if (std::memcmp(&bytes[at], "\0\0\0", 4) != 0) in_use[is_record ? 1 : 0].push_back(at);
    }
    {
      std::fstream out(file, std::ios::in | std::ios::out | std::ios::binary);
      for (int count = 0; count < 12; ++count) {
        const std::vector<std::size_t>& places = in_use[count % 6 == 0 ? 1 : 0];
        const auto word = static_cast<std::uint32_t>(random() >> (32 + random() % 32));
        out.seekp(static_cast<std::streamoff>(places.at(random() % places.size())));
        out.write(reinterpret_cast<const char*>(&word), sizeof word);
      }
    }
    for (const Arguments& command : std::vector<Arguments>{
             {"ps"},
             {"print", file},
             {"list", file},
             {"record", "-o", "trace", "--force", "--pid", file, "--duration", "0"},
             {"enable", file, "*", "--filter", "n > 1"},
             {"mark", file, "text"},
             {"resize", file, "64k"},
             {"resize", file, "16k"},
             {"snapshot", file, "-o", "trace", "--force", "--clear"}}) {
      expect_no_crash(command);
    }
    service().kill();
    std::filesystem::remove(file);
  }
}

}  // namespace
}  // namespace lookback::testing
