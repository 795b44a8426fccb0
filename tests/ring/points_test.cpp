// Writers, readers and the consumer are stopped and killed at every test point.
#include <sched.h>

#include <sys/wait.h>

#include <csignal>
#include <functional>

#include "buffer/control.hpp"
#include "filter/compile.hpp"
#include "ring/sanitizer.hpp"
#include "stage.hpp"

namespace {

std::function<void(std::string_view)> at_test_point;

}  // namespace

void lookback_test_point(const char* name) {
  if (at_test_point) at_test_point(name);
}

namespace lookback::testing {
namespace {

using ::testing::IsEmpty;

// Thread 0's way past some of the points, in a ring of 16 sub-buffers.
struct Tour {
  std::string settings;
  std::vector<std::string> preparations;
  bool makes_room = true;  // so that later records are kept, and not only counted
};

// Threads 1 to 8 take all the own lanes, so that thread 9 gets a rescue slot.
const Tour kPastAQuietThread{
    "",
    {"write 1 1 10", "write 2 1 10", "write 3 1 10", "write 4 1 10", "write 5 1 10", "write 6 1 10",
     "write 7 1 10", "write 8 1 10", "write 9 2 10"}};

const std::vector<Tour> kTours{
    {"", {}},
    {"", {"write 1 1 10", "write 2 1 10", "race"}},
    {"", {"write 1 400 200", "want 8"}},
    {"", {"write 0 30 200", "write 1 100 200", "starve"}, false},
    {"mode=discard", {}, false},
    {"timeout=1us", {"clog"}, false},
    kPastAQuietThread,
};

// About 17 records fill a sub-buffer, so these go round the ring more than once.
constexpr std::uint32_t kLap = 400;

std::string lap_by(std::uint32_t thread) {
  return "write " + std::to_string(thread) + ' ' + std::to_string(kLap) + " 200";
}

struct Venue {
  std::string lanes;
  Machine machine;
};

std::ostream& operator<<(std::ostream& stream, const Venue& venue) {
  return stream << venue.lanes << (venue.machine == Machine::aarch64 ? "_aarch64" : "");
}

std::unique_ptr<Stage> prepare(const Venue& venue, const Tour& tour) {
  auto stage =
      std::make_unique<Stage>("size=64k lanes=" + venue.lanes + ' ' + tour.settings, venue.machine);
  for (const std::string& command : tour.preparations) stage->tell(command);
  return stage;
}

// Each point that a writer reaches, with the first tour that leads there.
std::map<std::string, const Tour*> explore(const Venue& venue) {
  std::map<std::string, const Tour*> ways;
  for (const Tour& tour : kTours) {
    const auto stage = prepare(venue, tour);
    stage->tell(lap_by(0));
    for (const std::string& point : stage->reached()) ways.emplace(point, &tour);
  }
  return ways;
}

// The record of the call that hasn't returned may be kept, counted or unknown.
void expect_all_but_one_record(const Stage& stage, const Ledger& ledger) {
  EXPECT_GE(ledger.total(), stage.returned());
  EXPECT_LE(ledger.total(), stage.returned() + 1);
  EXPECT_LE(ledger.lost_to("torn"), 1U);
}

void expect_others_to_go_on(Stage& stage, const Tour& tour) {
  stage.tell(lap_by(7));
  const Ledger ledger = stage.read();
  expect_all_but_one_record(stage, ledger);
  if (!tour.makes_room) return;
  EXPECT_TRUE(ledger.has(7, kLap - 1));
  EXPECT_EQ(ledger.lost_to("full"), 0U);
}

class WriterAtEveryPoint : public ::testing::TestWithParam<Venue> {
 protected:
  void SetUp() override {
    if (const auto obstacle = obstacle_to(GetParam().machine)) GTEST_SKIP() << *obstacle;
  }

  // Springs the trap the first time that a point is reached, and also a later time if there is one.
  template <class Check>
  static void at_each_point(const std::string& action, Check check) {
    for (const auto& [point, tour] : explore(GetParam())) {
      for (const int skip : {0, 17}) {
        if (skip != 0 && GetParam().machine != Machine::native) continue;
        std::string trap = "trap ";
        trap.append(point).append(" ").append(std::to_string(skip)).append(" ").append(action);
        SCOPED_TRACE(trap);
        const auto stage = prepare(GetParam(), *tour);
        stage->tell(trap);
        const bool has_stalled = !stage->tell(lap_by(0));
        // When the clock needs a new segment is a matter of timing.
        if (action == "stall" && skip == 0 && !point.starts_with("clock.")) {
          EXPECT_TRUE(has_stalled);
        }
        if (has_stalled || action != "stall") {
          EXPECT_NO_THROW(check(*stage, *tour));
        }
      }
    }
  }
};

TEST_P(WriterAtEveryPoint, StoppedHoldsUpNobodyAndLosesNothing) {
  at_each_point("stall", [](Stage& stage, const Tour& tour) {
    expect_others_to_go_on(stage, tour);
    stage.tell("resume");
    EXPECT_EQ(stage.read().total(), stage.returned());
    stage.finish();
    const Ledger ledger = stage.read();
    EXPECT_EQ(ledger.total(), stage.returned());
    EXPECT_EQ(ledger.lost_to("torn"), 0U);
  });
}

TEST_P(WriterAtEveryPoint, KilledLosesOnlyItsOwnRecord) {
  at_each_point("stall", [](Stage& stage, const Tour& /*tour*/) {
    // A process that dies before its first record may leave no buffer.
    if (stage.returned() == 0) stage.tell("write 7 1 10");
    stage.child.kill();
    expect_all_but_one_record(stage, stage.read());
  });
}

TEST_P(WriterAtEveryPoint, KilledLongAfterItStoppedHidesNoLaterRecord) {
  at_each_point("stall", [](Stage& stage, const Tour& tour) {
    stage.tell(lap_by(7));
    stage.child.kill();
    const Ledger ledger = stage.read();
    expect_all_but_one_record(stage, ledger);
    EXPECT_TRUE(ledger.has(7, kLap - 1) || !tour.makes_room);
  });
}

TEST(Ring, AThreadStoppedAtAnyPointKeepsItsLastRecordThroughAFlood) {
  const Venue venue{"own", Machine::native};
  const auto tourist = prepare(venue, kTours.front());
  tourist->tell(lap_by(0));
  for (const std::string& point : tourist->reached()) {
    const auto stage = prepare(venue, kTours.front());
    stage->tell("write 0 1 200");
    stage->tell("trap " + point + " 0 stall");
    if (stage->tell(lap_by(0))) continue;
    const auto last = static_cast<std::uint32_t>(stage->returned() - 1);
    stage->tell(lap_by(7));
    EXPECT_TRUE(stage->read().has(0, last)) << point;
  }
}

TEST(Ring, AThreadWithNoOwnLaneKeepsItsLastRecordsThoughItsRescuerStopsAtAnyPoint) {
  for (const std::string point :
       {"rescue.copied", "rescue.merged", "rescue.written", "rescue.published"}) {
    SCOPED_TRACE(point);
    const auto stage = prepare({"own", Machine::native}, kPastAQuietThread);
    const auto expect_records = [&](std::uint32_t count) {
      const Ledger ledger = stage->read();
      expect_all_but_one_record(*stage, ledger);
      for (std::uint32_t number = 0; number < count; ++number) EXPECT_TRUE(ledger.has(9, number));
    };
    // The slot then has records, and the ring one more.
    stage->tell(lap_by(10));
    stage->tell("write 9 1 10");
    stage->tell("trap " + point + " 0 stall");
    ASSERT_FALSE(stage->tell(lap_by(0)));
    expect_records(3);
    stage->tell("write 9 1 10");
    stage->tell(lap_by(10));
    expect_records(4);
    stage->tell("resume");
    stage->child.kill();
    expect_records(4);
  }
}

TEST(Ring, OlderRecordsNeverPassForTheLastOneThatIsTooLargeToRescue) {
  // Each CPU has a shared lane, and a lap on another CPU would not overwrite the large record.
  cpu_set_t before;
  ASSERT_EQ(sched_getaffinity(0, sizeof before, &before), 0);
  cpu_set_t one{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
  ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  const auto stage = prepare({"own", Machine::native}, kPastAQuietThread);
  ASSERT_EQ(sched_setaffinity(0, sizeof before, &before), 0);

  stage->tell(lap_by(10));
  ASSERT_TRUE(stage->read().has(9, 1));
  stage->tell("write 9 1 600");
  stage->tell(lap_by(10));
  const Ledger ledger = stage->read();
  EXPECT_FALSE(ledger.has(9, 1) || ledger.has(9, 2));
  EXPECT_EQ(ledger.total(), stage->returned());
}

TEST(Ring, ABusyThreadWithNoOwnLaneKeepsItsLastRecordsOnceItHangs) {
  const auto stage = prepare({"own", Machine::native}, kPastAQuietThread);
  stage->tell("write 9 2000 10");
  stage->tell(lap_by(10));
  Drain drain(stage->source(), Consumer::WhenFull::discard);
  drain.run();
  for (std::uint32_t number = 1997; number < 2002; ++number)
    EXPECT_TRUE(drain.ledger.has(9, number));
  EXPECT_EQ(drain.ledger.total(), stage->returned());
}

TEST(Ring, ThreadsThatHaveEndedLeaveTheirRescueSlotsToOthers) {
  const auto stage = prepare({"own", Machine::native}, kPastAQuietThread);
  for (int round = 0; round < 12; ++round) stage->tell("crowd 100 1 10");
  stage->tell("write 11 1 10");
  stage->tell(lap_by(10));
  const auto buffer = stage->buffer();
  const auto rescue = ring::Rescue::of(*buffer->ring(0));
  std::uint32_t taken = 0;
  for (std::uint32_t index = 0; index < rescue.count(); ++index) taken += rescue.tid_of(index) != 0;
  EXPECT_EQ(taken, 3U);
}

TEST_P(WriterAtEveryPoint, InterruptedByAnotherKeepsExactCounts) {
  at_each_point("nest", [](Stage& stage, const Tour& tour) {
    stage.finish();
    const Ledger ledger = stage.read();
    EXPECT_EQ(ledger.total(), stage.returned());
    EXPECT_TRUE(ledger.has(0, kLap - 1) || !tour.makes_room);
  });
}

INSTANTIATE_TEST_SUITE_P(Ring, WriterAtEveryPoint,
                         ::testing::Values(Venue{"own", Machine::native},
                                           Venue{"global", Machine::native},
                                           Venue{"own", Machine::aarch64},
                                           Venue{"global", Machine::aarch64}),
                         ::testing::PrintToStringParamName());

TEST(Ring, ARecordThatIsFinishedBetweenAFollowersLooksKeepsItsPlaceInTime) {
  Stage stage("size=64k lanes=global");
  stage.tell("reserve 1 10");
  stage.tell("write 2 3 10");
  int looks = 0;
  at_test_point = [&](std::string_view point) {
    if (point == "reader.saw_lanes" && ++looks == 2) stage.tell("commit 1");
  };
  Reader follower = Reader::follow(stage.source());
  at_test_point = nullptr;
  std::vector<Time> times;
  while (const Record* record = follower.next(Duration(0))) times.push_back(record->time);
  EXPECT_EQ(times.size(), 4U);
  EXPECT_TRUE(std::ranges::is_sorted(times));
}

// What another process does to a buffer. It returns whether its own accounts were right.
using Visit = bool (*)(const Stage&);

bool read_history(const Stage& stage) { return stage.read().total() >= stage.returned(); }

bool consume(const Stage& stage) {
  Drain drain(stage.source(), Consumer::WhenFull::discard);
  drain.run();
  drain.consumer.wait(std::chrono::milliseconds(20));
  return drain.ledger.total() >= stage.returned();
}

bool control(const Stage& stage) {
  const auto buffer = stage.buffer();
  buffer::Control control(*buffer);
  const std::vector<std::byte> passes_all = filter::compile("writer >= 0");
  buffer::RuleList rules;
  rules.add({.program = passes_all});
  control.set(rules);
  control.resize(0, 32 * ring::kKiB);
  control.resize(0, 128 * ring::kKiB);
  for (int count = 0; count < 3; ++count) control.mark(0, std::string(3000, 'm'));
  return true;
}

const Visit kVisits[] = {read_history, consume, control};

// A process of its own, which stops itself at the first `point`.
class Visitor {
 public:
  Visitor(const Stage& stage, Visit visit, std::string_view point) : pid_(fork()) {
    if (pid_ == 0) {
      at_test_point = [&](std::string_view reached) {
        if (reached != point) return;
        point = {};
        raise(SIGSTOP);
      };
      try {
        _exit(visit(stage) ? 0 : 1);
      } catch (const std::exception& error) {
        std::fputs(error.what(), stderr);
        _exit(2);
      }
    }
    waitpid(pid_, &status_, WUNTRACED);
  }
  Visitor(const Visitor&) = delete;
  Visitor& operator=(const Visitor&) = delete;
  ~Visitor() { end_with(SIGKILL); }

  [[nodiscard]] bool is_stopped() const { return WIFSTOPPED(status_); }

  // Returns its wait status.
  int end_with(int signal) {
    if (is_stopped()) {
      kill(pid_, signal);
      waitpid(pid_, &status_, 0);
    }
    return status_;
  }

 private:
  pid_t pid_;
  int status_ = 0;
};

std::unique_ptr<Stage> after_a_lap(const std::string& lanes) {
  auto stage = prepare({lanes, Machine::native}, kTours.front());
  stage->tell(lap_by(1));
  return stage;
}

std::map<std::string, Visit> explore_visits(const std::string& lanes) {
  std::map<std::string, Visit> ways;
  for (const Visit visit : kVisits) {
    const auto stage = after_a_lap(lanes);
    at_test_point = [&](std::string_view point) { ways.emplace(point, visit); };
    EXPECT_TRUE(visit(*stage));
    at_test_point = nullptr;
  }
  return ways;
}

// Marks count too once they are overwritten, and a killed command may have begun one.
void expect_books_after(Visit visit, const Stage& stage, const Ledger& ledger) {
  EXPECT_GE(ledger.total(), stage.returned());
  EXPECT_LE(ledger.total(), stage.returned() + (visit == control ? 3 : 0));
}

class VisitorAtEveryPoint : public ::testing::TestWithParam<std::string> {};

TEST_P(VisitorAtEveryPoint, StoppedHarmsNeitherTheProgramNorReaders) {
  for (const auto& [point, visit] : explore_visits(GetParam())) {
    SCOPED_TRACE(point);
    const auto stage = after_a_lap(GetParam());
    Visitor visitor(*stage, visit, point);
    ASSERT_TRUE(visitor.is_stopped());
    stage->tell(lap_by(1));
    expect_books_after(visit, *stage, stage->read());
    EXPECT_EQ(visitor.end_with(SIGCONT), 0);
    stage->finish();
    expect_books_after(visit, *stage, stage->read());
  }
}

TEST_P(VisitorAtEveryPoint, KilledLeavesARingThatAnotherCanDrain) {
  for (const auto& [point, visit] : explore_visits(GetParam())) {
    SCOPED_TRACE(point);
    const auto stage = after_a_lap(GetParam());
    ASSERT_TRUE(Visitor(*stage, visit, point).is_stopped());
    stage->tell(lap_by(1));
    EXPECT_TRUE(stage->read().has(1, 2 * kLap - 1));

    Drain drain(stage->source(), Consumer::WhenFull::block);
    stage->send(lap_by(2));
    ASSERT_TRUE(wait_until([&] { return drain.run(), stage->has_answered(); }));
    stage->await_answer();
    stage->finish();
    drain.run();
    expect_books_after(visit, *stage, drain.ledger);
    for (std::uint32_t number = 0; number < kLap; ++number)
      ASSERT_TRUE(drain.ledger.has(2, number));
  }
}

INSTANTIATE_TEST_SUITE_P(Ring, VisitorAtEveryPoint, ::testing::Values("own", "global"),
                         [](const auto& lanes) { return lanes.param; });

TEST(Ring, BlockedWritersGoOnWhenTheConsumerIsKilled) {
  const auto stage = after_a_lap("own");
  Visitor visitor(
      *stage,
      [](const Stage& visited) {
        const Consumer consumer(visited.source(), Consumer::WhenFull::block);
        return true;
      },
      "consumer.attached");
  const auto buffer = stage->buffer();
  stage->send(lap_by(1));
  ASSERT_TRUE(wait_until([&] { return buffer->header().channels[0].waiters.load() != 0; }));
  visitor.end_with(SIGKILL);
  stage->await_answer();
  EXPECT_TRUE(stage->read().has(1, 2 * kLap - 1));
}

// A reader in the middle of a writer's step sees what a kill there would leave. A writer in the
// middle of a reader's step overtakes it. Each of these returns the points that it has tried.
template <class Write, class Read>
Points interleave(Write write, Read read) {
  Points points;
  std::uint8_t value = 1;
  write(value);
  const auto at_each_point_of = [&points](auto outer, auto inner) {
    at_test_point = [&, is_inside = false](std::string_view point) mutable {
      if (std::exchange(is_inside, true)) return;
      points.emplace(point);
      inner();
      is_inside = false;
    };
    outer();
    at_test_point = nullptr;
  };
  at_each_point_of([&] { write(++value); }, [&] { EXPECT_EQ(read(), 0); });
  at_each_point_of([&] { EXPECT_EQ(read(), 0); }, [&] { write(++value); });
  EXPECT_EQ(read(), value);
  return points;
}

Points interleave_in_a_slot() {
  const auto slot = std::make_unique<ring::ThreadSlot>();
  const auto copy = std::make_unique<ring::ThreadSlot>();
  slot->tid = 1;
  return interleave(
      [&](std::uint8_t value) {
        begin_changing(*slot);
        slot->wait.target = value;
        show_wait(*slot, ring::Nanos(value));
      },
      [&]() -> std::uint64_t {
        return read_slot(*slot, *copy) && copy->since.load() != ring::Nanos{} ? copy->wait.target
                                                                              : 0;
      });
}

Points interleave_in_a_cell() {
  const base::Mapping memory(1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
  ring::Profile profile{};
  profile.cell_count = 1;
  profile.cells_offset = profile.later_slots_offset = ring::kChannelsOffset;
  ring::ProfileArea area{};
  area.attach(profile, {[](void* start, std::uint64_t, std::uint64_t) {
                          return static_cast<std::byte*>(start);
                        },
                        memory.data()});
  std::vector<std::byte> bytes(ring::kCellSize);
  return interleave(
      [&](std::uint8_t value) {
        ASSERT_TRUE(area.take(0, area.cell(0).version));
        EXPECT_FALSE(area.take(0, area.cell(0).version));
        *area.bytes_of(0) = std::byte{value};
        area.publish(0, {{}, {}, 1, {}, ring::Outlier::Of::span, 0, {}}, 1);
      },
      [&] {
        ring::Cell copy{};
        const ring::ProfileArea::Found found = area.read(0, copy, bytes.data());
        EXPECT_NE(found, ring::ProfileArea::Found::damage);
        return found == ring::ProfileArea::Found::outlier ? std::to_integer<int>(bytes[0]) : 0;
      });
}

TEST(ProfileAtEveryPoint, AReaderGetsAWholeSlotOrCellOrNone) {
  EXPECT_EQ(interleave_in_a_slot().size(), 3U);
  EXPECT_EQ(interleave_in_a_cell().size(), 3U);
}

TEST(Ring, EveryTestPointIsReached) {
  Points missed = points_in_sources();
  ASSERT_GT(missed.size(), 40U);
  for (const char* lanes : {"own", "global"}) {
    for (const auto& way : explore({lanes, Machine::native})) missed.erase(way.first);
    for (const auto& way : explore_visits(lanes)) missed.erase(way.first);
  }
  for (const Points& tried : {interleave_in_a_slot(), interleave_in_a_cell()}) {
    for (const std::string& point : tried) missed.erase(point);
  }
  // Under ThreadSanitizer the library writes every record.
  if (LOOKBACK_UNDER_TSAN) {
    std::erase_if(missed, [](const std::string& point) { return point.starts_with("inline."); });
  }
  EXPECT_THAT(missed, IsEmpty());
}

}  // namespace
}  // namespace lookback::testing
