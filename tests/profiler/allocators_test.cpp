// --alloc sees each allocation once under any allocator, or says what it can't see.
#include "profiler/fixture.hpp"

namespace lookback::testing {
namespace {

class Allocators : public Profiler {
 protected:
  void SetUp() override {
    if (PROFILER_SANITIZED) GTEST_SKIP() << "a sanitizer's run-time can't be preloaded this late";
  }

  [[nodiscard]] bool is_installed(const std::string& library) const {
    return run({"/bin/sh", "-c", ":"}, {{"LD_PRELOAD", library}}).err.empty();
  }

  // Only the command gets the library, behind the add-on.
  Outcome record_under(const std::string& library, const Arguments& command) const {
    return record(
        {"--alloc-every", "1"},
        join({"/bin/sh", "-c", R"(LD_PRELOAD="$LD_PRELOAD:$0" exec "$@")", library}, command));
  }

  void expect_every_way_once(const Outcome& recorded) const {
    EXPECT_EQ(weight_of("work::leak_every_way", "alloc"), 1'111'375);
    EXPECT_EQ(weight_of("work::leak_every_way", "live"), 1'111'375);
    EXPECT_EQ(weight_of("work::free_every_way", "alloc"), 7 * 512);
    EXPECT_EQ(weight_of("work::free_every_way", "live"), 0);
    EXPECT_THAT(profile({"--folded", "--view", "live"}),
                HasSubstr("work::leak_every_way 1111375\n"));
    EXPECT_THAT(recorded.err, Not(HasSubstr("--alloc")));
  }
};

class SharedAllocator : public Allocators, public ::testing::WithParamInterface<const char*> {};

TEST_P(SharedAllocator, HasEveryFormOfNewAndDeleteSeenOnce) {
  if (!is_installed(GetParam())) GTEST_SKIP() << "missing package: " << GetParam();
  expect_every_way_once(record_under(GetParam(), {program("allocates"), "every-way"}));
}

INSTANTIATE_TEST_SUITE_P(Real, SharedAllocator,
                         ::testing::Values("libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                           "libmimalloc.so.2"));

TEST_F(Allocators, PluginOfACProgramHasEveryFormSeenOnce) {
  expect_every_way_once(record({"--alloc-every", "1"},
                               {program("c_host"), program("allocates_plugin"), "every-way"}));
  record({"--alloc"}, {program("c_host"), program("allocates_plugin"), "aligned"});
}

TEST_F(Allocators, FailedNewStillThrows) {
  EXPECT_EQ(record({"--alloc"}, {program("allocates"), "too-much"}).out, "thrown\n");
  EXPECT_EQ(record({"--alloc"}, {program("c_host"), program("allocates_plugin"), "too-much"}).out,
            "thrown\n");
}

TEST_F(Allocators, ProgramsOwnMallocIsReported) {
  EXPECT_THAT(record({"--alloc"}, {program("allocates_itself"), "every-way"}).err,
              AllOf(HasSubstr("profiled_allocates_itself has its own malloc"),
                    HasSubstr("has an allocator linked in, with je_malloc")));
  EXPECT_EQ(named(print("t"), "lookback.alloc_bypass").at(0)["fields"]["function"], "malloc");
}

TEST_F(Allocators, DirectCallIsReportedOnlyWhereTheAllocatorHasThatFunction) {
  const Arguments command{program("allocates_directly"), "nothing"};
  EXPECT_THAT(record({"--alloc"}, command).err, Not(HasSubstr("mallocx")));
  if (!is_installed("libjemalloc.so.2")) GTEST_SKIP() << "missing package: libjemalloc2";
  EXPECT_THAT(record_under("libjemalloc.so.2", command).err,
              HasSubstr("profiled_allocates_directly calls the allocator's mallocx directly"));
}

// The sum has a standard deviation of 3.6%.
TEST_F(Allocators, BusySiteIsThinnedWithoutBiasAndAQuietOneIsKept) {
  record({"--alloc"}, {program("allocates"), "large"});
  EXPECT_LT(named(print("t"), "lookback.alloc").size(), 10'000U);
  EXPECT_NEAR(weight_of("work::churn_large", "alloc") / (100'000.0 * (4 << 20)), 1, 0.25);
  EXPECT_EQ(weight_of("work::churn_large", "live"), 0);
  EXPECT_EQ(weight_of("work::leak_large", "live"), 16 << 20);
}

TEST_F(Allocators, ProgramsPathIsAskedForOnce) {
  if (!can_run("strace -o /dev/null true")) GTEST_SKIP() << "strace does not work here";
  const auto lookups = [&](const std::string& times) {
    record({"--alloc-every", "1"}, {"strace", "-o", "calls", "-e", "trace=/readlink|getcwd",
                                    program("waits"), "allocate", times});
    return lines_of(read_file(work_folder() / "calls")).size();
  };
  EXPECT_EQ(lookups("10"), lookups("1"));
}

}  // namespace
}  // namespace lookback::testing
