// <lookback/tracer.hpp>. Writes to a watched variable are samples whose number is known exactly.
#include <sys/resource.h>

#include <array>
#include <atomic>
#include <thread>

#include <lookback/tracer.hpp>

#include "profiler/fixture.hpp"
#include "profiler/programs/spin.hpp"
#include "sources/perf/system.hpp"

namespace lookback::testing {
namespace {

alignas(8) std::atomic<std::uint64_t> traced_variable;

void write_variable(int times) {
  for (int at = 0; at < times; ++at) traced_variable.store(1, std::memory_order_relaxed);
}

SamplingOptions its_writes() {
  return {.event = SampleEvent::writes,
          .address = reinterpret_cast<std::uintptr_t>(&traced_variable)};
}

TracerTarget this_thread() { return TracerTarget::thread(gettid()); }

Tracer watch_variable(TracerBuffer buffer = {}) {
  return request_sampling(this_thread(), its_writes(), std::move(buffer));
}

std::vector<std::uint64_t> values_of(const std::vector<TracerRecord>& records) {
  std::vector<std::uint64_t> values(records.size());
  std::ranges::transform(records, values.begin(), &TracerRecord::value);
  return values;
}

class Handles : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_WITHOUT_WATCHPOINTS(); }
};

TEST_F(Handles, ClockSamplesHaveThreadTimeAndPeriod) {
  const std::int64_t before = sources::monotonic_now();
  Tracer tracer = request_sampling(this_thread());
  spin(30'000);
  const std::vector<TracerRecord> records = tracer.drain();
  ASSERT_GT(records.size(), 10U);
  EXPECT_TRUE(std::ranges::is_sorted(records, {}, &TracerRecord::time_ns));
  EXPECT_GT(records.front().time_ns, before);
  EXPECT_LT(records.back().time_ns, sources::monotonic_now());
  EXPECT_EQ(records[0].tid, static_cast<std::uint32_t>(gettid()));
  EXPECT_EQ(records[0].value, 1'000'000U);
  EXPECT_NE(records[0].ip, 0U);
}

TEST_F(Handles, CyclicBufferKeepsTheNewestAndDrainsOldestFirst) {
  Tracer tracer = watch_variable({.records = 4});
  for (std::uint64_t value = 11; value <= 15; ++value) tracer.write({.value = value});
  write_variable(1);
  EXPECT_EQ(tracer.end(), 4U);
  EXPECT_EQ(tracer.index(), 2U);
  EXPECT_EQ(tracer.at(0).value, 15U);
  EXPECT_EQ(tracer.at(1).address, its_writes().address);
  EXPECT_THAT([&] { (void)tracer.at(4); }, ThrowsMessage<UsageError>(HasSubstr("slot 4")));
  EXPECT_THAT(values_of(tracer.drain()), ElementsAre(13, 14, 15, 1));
  EXPECT_THAT(tracer.drain(), IsEmpty());
  EXPECT_EQ(tracer.overflowed(), 0U);
}

TEST_F(Handles, ResetKeepsTheSlotsAndClearZeroesThem) {
  Tracer tracer = watch_variable();
  write_variable(3);
  tracer.reset();
  EXPECT_EQ(tracer.index(), 0U);
  EXPECT_NE(tracer.at(2), TracerRecord{});
  write_variable(1);
  tracer.clear();
  EXPECT_EQ(tracer.index(), 0U);
  EXPECT_EQ(tracer.at(2), TracerRecord{});
}

TEST_F(Handles, CallbackComesUnaskedAndMayDrain) {
  std::atomic<std::size_t> drained = 0;
  const Tracer tracer =
      watch_variable({.records = 16, .threshold = 10, .on_threshold = [&](Tracer& own) {
                        drained += own.drain().size();
                      }});
  write_variable(105);
  EXPECT_TRUE(wait_until([&] { return drained == 100; }));
  EXPECT_EQ(tracer.index(), 5U);
  EXPECT_EQ(tracer.overflowed(), 0U);
}

TEST_F(Handles, FullBufferAndFullRingCountWhatTheyDrop) {
  std::atomic<int> calls = 0;
  std::atomic<bool> may_return = false;
  Tracer tracer = watch_variable({.records = 8, .threshold = 5, .on_threshold = [&](Tracer&) {
                                    ++calls;
                                    EXPECT_TRUE(wait_until([&] { return may_return.load(); }));
                                  }});
  write_variable(5);
  ASSERT_TRUE(wait_until([&] { return calls == 1; }));
  write_variable(4000);
  may_return = true;
  EXPECT_EQ(tracer.index(), 8U);
  write_variable(1);
  tracer.pause();
  EXPECT_EQ(tracer.overflowed(), 4006U - 8);
  EXPECT_EQ(calls, 1);
}

TEST_F(Handles, PauseAndANewPeriodTakeEffectAtOnce) {
  Tracer tracer = watch_variable();
  write_variable(2);
  tracer.pause();
  write_variable(50);
  tracer.resume();
  write_variable(1);
  EXPECT_EQ(tracer.period(), 1U);
  tracer.set_period(10);
  write_variable(25);
  EXPECT_EQ(tracer.period(), 10U);
  EXPECT_THAT(values_of(tracer.drain()), ElementsAre(1, 1, 1, 10, 10));
}

TEST_F(Handles, ProcessTracerSeesEarlierAndLaterThreads) {
  std::atomic<bool> is_traced = false;
  std::thread earlier([&] {
    if (wait_until([&] { return is_traced.load(); })) write_variable(3);
  });
  Tracer tracer = request_sampling(TracerTarget::process(getpid()), its_writes());
  is_traced = true;
  earlier.join();
  std::thread(write_variable, 4).join();
  std::map<std::uint32_t, int> by_thread;
  for (const TracerRecord& record : tracer.drain()) ++by_thread[record.tid];
  using ::testing::_;
  using ::testing::Pair;
  EXPECT_THAT(by_thread, ::testing::UnorderedElementsAre(Pair(_, 3), Pair(_, 4)));
}

TEST_F(Handles, CallersMemoryHoldsTheRecordsAfterRelease) {
  std::array<TracerRecord, 3> own{};
  Tracer tracer = watch_variable({.memory = std::as_writable_bytes(std::span(own))});
  write_variable(2);
  tracer.release();
  write_variable(1);
  EXPECT_THAT(values_of({own.begin(), own.end()}), ElementsAre(1, 1, 0));
  EXPECT_FALSE(tracer);
  EXPECT_THAT([&] { (void)tracer.index(); }, ThrowsMessage<UsageError>(HasSubstr("released")));
}

TEST_F(Handles, SecondTracerOnATargetIsRefusedByNameUntilTheFirstIsReleased) {
  const std::string thread = "thread " + std::to_string(gettid());
  Tracer first = watch_variable();
  EXPECT_THAT([] { request_sampling(this_thread()); },
              ThrowsMessage<Error>(HasSubstr(thread + " already has one")));
  EXPECT_THAT([] { request_sampling(TracerTarget::process(getpid())); },
              ThrowsMessage<Error>(HasSubstr(thread + " already has one")));
  EXPECT_THAT([] { request_sampling(TracerTarget::cpu(0), its_writes()); },
              ThrowsMessage<Error>(HasSubstr(thread + " has one, and per-CPU and per-task")));
  Tracer moved = std::move(first);
  moved.release();
  EXPECT_TRUE(watch_variable());
}

// Only this process writes to that address.
TEST_F(Handles, CpuTracersSeeWhatRunsThere) {
  if (!kernel_allows(kSomeWrites, /*whole_cpu=*/true)) GTEST_SKIP() << "needs CAP_PERFMON";
  const int cpu = sched_getcpu();
  Tracer tracer = request_sampling(TracerTarget::cpu(cpu), its_writes());
  EXPECT_THAT([] { watch_variable(); },
              ThrowsMessage<Error>(HasSubstr("CPU " + std::to_string(cpu) + " has one")));
  std::thread([cpu] {
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(cpu), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    write_variable(7);
  }).join();
  EXPECT_EQ(std::ranges::count(tracer.drain(), getpid(), &TracerRecord::pid), 7);
}

TEST_F(Handles, AllocatedBuffersTogetherStayWithinTheLockedMemoryLimit) {
  rlimit before{};
  getrlimit(RLIMIT_MEMLOCK, &before);
  const rlimit low{64 << 10, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &low), 0);
  const auto in_another_thread = [] {
    std::string refusal;
    std::thread([&] {
      try {
        watch_variable({.records = 1000});
      } catch (const Error& error) {
        refusal = error.what();
      }
    }).join();
    return refusal;
  };
  Tracer first = watch_variable({.records = 1000});
  EXPECT_THAT(in_another_thread(), HasSubstr("over the limit on locked memory of 65536"));
  first.release();
  EXPECT_EQ(in_another_thread(), "");
  setrlimit(RLIMIT_MEMLOCK, &before);
}

TEST(HandleRequests, WrongBuffersAndTargetsAreRefused) {
  std::array<TracerRecord, 2> own{};
  const auto bytes = std::as_writable_bytes(std::span(own));
  const auto expect_refused = [](const TracerBuffer& buffer, const char* message) {
    EXPECT_THAT([&] { request_sampling(this_thread(), {}, buffer); },
                ThrowsMessage<UsageError>(HasSubstr(message)));
  };
  expect_refused({.memory = bytes.subspan(1, sizeof(TracerRecord))}, "aligned to 8");
  expect_refused({.memory = bytes.first(sizeof(TracerRecord) + 8)}, "not a multiple");
  expect_refused({.records = 0}, "can't have 0 records");
  expect_refused({.threshold = 3}, "both a threshold and a function");
  expect_refused({.records = 2, .threshold = 3, .on_threshold = [](Tracer&) {}}, "beyond the 2");
  EXPECT_THAT([] { request_sampling(TracerTarget::thread(INT32_MAX)); },
              ThrowsMessage<Error>(HasSubstr("there is none with that id")));
  EXPECT_THAT([] { request_sampling(TracerTarget::cpu(-1)); },
              ThrowsMessage<Error>(HasSubstr("no such CPU")));
  EXPECT_THAT([] { request_sampling(this_thread(), {.period = 1}); },
              ThrowsMessage<UsageError>(HasSubstr("the least is 10000")));
}

}  // namespace
}  // namespace lookback::testing
