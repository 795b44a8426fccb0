// Many writers at once, and the races that only a small or a changing ring shows.
#include "ring/leases.hpp"
#include "stage.hpp"

namespace lookback::testing {
namespace {

// Drains until the puppet has done as told, and calls `meanwhile` between turns.
template <class Meanwhile>
void drain_during(Stage& stage, Drain& drain, const std::string& command, Meanwhile meanwhile) {
  stage.send(command);
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!stage.has_answered()) {
    ASSERT_LT(std::chrono::steady_clock::now(), deadline);
    drain.run(Consumer::Take::whole);
    meanwhile();
    drain.consumer.wait(std::chrono::milliseconds(2));
  }
  stage.await_answer();
  drain.run();
}

class RingCrowd : public ::testing::TestWithParam<std::string> {
 protected:
  static std::string settings(const std::string& size) {
    return "size=" + size + " lanes=" + GetParam();
  }
};

TEST_P(RingCrowd, BlockModeLosesNothingWithHundredsOfThreadsAndFourSubBuffers) {
  const std::uint32_t threads = 300;
  Stage stage(settings("16k"));
  stage.tell("write 0 1 0");
  Drain drain(stage.source(), Consumer::WhenFull::block);
  drain_during(stage, drain, "crowd " + std::to_string(threads) + " 10 20", [] {});
  EXPECT_EQ(drain.ledger.records.size(), threads * 10 + 1);
  EXPECT_EQ(drain.ledger.lost, 0U);
  stage.finish();
}

TEST_P(RingCrowd, BlockModeLosesNothingWhileTheRingShrinksAndGrows) {
  Stage stage(settings("256k"));
  stage.tell("write 0 1 0");
  Drain drain(stage.source(), Consumer::WhenFull::block);
  std::uint32_t turn = 0;
  drain_during(stage, drain, "crowd 40 2000 100", [&] {
    constexpr std::uint32_t kSizes[] = {4, 100, 9, 30, 4, 5, 300};
    stage.resize(kSizes[turn++ % std::size(kSizes)]);
  });
  EXPECT_EQ(drain.ledger.records.size(), stage.returned());
  EXPECT_EQ(drain.ledger.lost, 0U);
  stage.finish();
}

TEST_P(RingCrowd, AFollowerThatIsOverwrittenKeepsExactCounts) {
  Stage stage(settings("32k"));
  stage.tell("write 0 1 0");
  Reader follower = Reader::follow(stage.source());
  stage.send("crowd 8 20000 50");
  stage.child.close_input();
  Ledger ledger;
  ledger.take_all_from(follower);
  stage.await_answer();
  EXPECT_EQ(ledger.total(), stage.returned());
  stage.finish();
}

INSTANTIATE_TEST_SUITE_P(Lanes, RingCrowd, ::testing::Values("own", "cpu", "global"),
                         [](const auto& lanes) { return lanes.param; });

TEST(Ring, IdleLeasesNeverHoldAllOfAShrunkRing) {
  for (const std::uint32_t sub_buffers : {4U, 16U}) {
    Stage stage("size=128k");
    for (int thread = 0; thread < 16; ++thread) {
      stage.tell("write " + std::to_string(thread) + " 1 10");
    }
    // These two seats are free, and within the new quota, but have no lease.
    for (const std::string thread : {"0", "1"}) {
      stage.tell("write " + thread + " 40 200");
      stage.tell("exit " + thread);
    }
    stage.resize(4);
    stage.resize(sub_buffers);
    for (int thread = 20; thread < 24; ++thread) {
      stage.tell("write " + std::to_string(thread) + " 1 10");
    }
    EXPECT_EQ(stage.read().lost_to("full"), 0U);
    const auto buffer = stage.buffer();
    ring::Ring& ring = *buffer->ring(0);
    EXPECT_GE(ring.channel().usable.load(), needed_sub_buffers(ring));
  }
}

TEST(Ring, ASubBufferTakenInALostRaceIsTheNextToBeUsed) {
  Stage stage("size=64k lanes=global");
  stage.tell("trap lease.prepared 0 stall");
  ASSERT_FALSE(stage.tell("write 0 1 10"));
  stage.tell("write 1 1 10");
  stage.tell("resume");
  stage.tell("write 1 20 200");
  const auto buffer = stage.buffer();
  EXPECT_TRUE(buffer->ring(0)->at(0).descriptor->state.load().holds_records());
}

// An own lane takes the sub-buffer, and its first record ends at each byte of the late writer's
// word in turn.
TEST(Ring, AWriterThatSleptThroughAReuseClaimsNothing) {
  for (int size = 0; size < 24; ++size) {
    Stage stage("size=16k");
    stage.tell("write 1 1 0");
    stage.tell("write 2 1 0");
    stage.tell("write 0 1 28");
    stage.tell("trap shared.claiming 0 stall");
    ASSERT_FALSE(stage.tell("write 0 1 28"));
    stage.tell("write 3 5 1000");
    const auto buffer = stage.buffer();
    const ring::Descriptor& reused = *buffer->ring(0)->at(2).descriptor;
    while (reused.lane.load() < ring::kSharedLanes) stage.tell("write 1 1 " + std::to_string(size));
    stage.tell("resume");
    stage.finish();
    const Ledger ledger = stage.read();
    EXPECT_TRUE(ledger.has(0, 1)) << size;
    EXPECT_EQ(ledger.total(), stage.returned()) << size;
  }
}

}  // namespace
}  // namespace lookback::testing
