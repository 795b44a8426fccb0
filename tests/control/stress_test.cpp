// Everything at once, at full speed.
#include <csignal>
#include <random>
#include <set>

#include "buffer/control.hpp"
#include "buffer/finder.hpp"
#include "buffer/history.hpp"
#include "control/fixture.hpp"
#include "filter/compile.hpp"

namespace lookback::testing {
namespace {

struct Storm {
  const char* name;
  std::string lanes;
  bool switches_off;
};

void PrintTo(const Storm& storm, std::ostream* out) { *out << storm.name; }

class Turmoil : public Live, public ::testing::WithParamInterface<Storm> {
 protected:
  Child follow(const std::string& cursor = "") {
    Child follower = start({CONTROL_FOLLOWER, "follow", pid(), cursor});
    follower.read_line();
    return follower;
  }

  // In this process: starting the command thousands of times would leave the ring in peace.
  void change_something(const buffer::Buffers& buffers) {
    buffer::Control control(*buffers.front());
    const std::uint64_t choice = random_() % 8;
    const bool switches_off = GetParam().switches_off && choice % 2 == 0 && random_() % 8 == 0;
    switched_off_ += switches_off ? 1 : 0;
    if (choice < 4) {
      control.resize(0, switches_off ? 0 : (16 + random_() % 240) << 10);
    } else if (choice < 6) {
      control.clear(buffer::History(buffers).end_positions(0));
    } else {
      buffer::RuleList rules;
      // A filter moves the site off its inline path.
      const std::vector<std::byte> program =
          random_() % 2 == 0 ? filter::compile("n >= 0") : std::vector<std::byte>();
      rules.add({settings::Action::toggle, switches_off ? "-tick" : "tick", settings::kAnyChannel,
                 0, program});
      control.set(rules);
    }
  }

  std::uint64_t switched_off_ = 0;

 private:
  std::mt19937_64 random_{4};
};

TEST_P(Turmoil, LeavesEveryReaderExactCountsAndNoWrongRecord) {
  launch({{"LOOKBACK_CHANNELS", "default: size=64k lanes=" + GetParam().lanes}});
  const buffer::Buffers buffers =
      buffer::find_process(pid(), buffer::Access::write, buffer::Wanted::running);
  Child steady = follow();
  Child paused = follow();
  std::optional<Child> killed(follow());
  std::uint64_t before_the_kills = 0;
  Child recorder = start_until({"record", "-o", "trace", "--pid", pid()}, "recording to");
  tell("flood 2");
  for (int round = 0; round < 30; ++round) {
    for (int change = 0; change < 100; ++change) change_something(buffers);
    paused.signal(round % 2 == 0 ? SIGSTOP : SIGCONT);
    recorder.signal(round % 3 == 0 ? SIGSTOP : SIGCONT);
    const Outcome outcome = killed->kill();
    ASSERT_EQ(outcome.err, "");
    before_the_kills += Progress(outcome.out).accounted;
    killed.emplace(follow(Progress(outcome.out).cursor));
  }
  const std::uint64_t calls = tell("calm");
  service().finish();

  ASSERT_EQ(recorder.wait().status, 0);
  Child from_trace = start({CONTROL_FOLLOWER, "open", "trace"});
  std::set<std::uint64_t> totals;
  for (Child* reader : {&steady, &paused, &*killed, &from_trace}) {
    const Outcome outcome = reader->wait();
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    const Progress progress(outcome.out);
    const bool was_killed = reader == &*killed;
    totals.insert(progress.accounted + (was_killed ? before_the_kills : 0));
    EXPECT_TRUE(was_killed || progress.read != 0);
  }
  ASSERT_THAT(totals, SizeIs(1));
  // A writer's call that overlaps the switching off may evaluate its arguments and record nothing.
  EXPECT_LE(*totals.begin(), calls);
  EXPECT_GE(*totals.begin() + 2 * switched_off_, calls);
}

INSTANTIATE_TEST_SUITE_P(Lanes, Turmoil,
                         ::testing::Values(Storm{"Own", "own", false},
                                           Storm{"Shared", "cpu", false},
                                           Storm{"OwnSwitchedOff", "own", true}),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace lookback::testing
