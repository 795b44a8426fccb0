// Callers and names are found where the usual sources of them run out, or the cause is given.
#include <set>

#include "profiler/fixture.hpp"
#include "symbols/late_names.hpp"
#include "symbols/names.hpp"

namespace lookback::testing {
namespace {

class FramePointers : public Profiler {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_PERF();
#ifndef __x86_64__
    GTEST_SKIP() << "the program has x86-64 code";
#endif
  }

  // Of the samples in the innermost loop.
  [[nodiscard]] std::set<Names> paths(const std::string& name, const std::string& how) const {
    std::set<Names> found;
    for (const Json& each : inside(sample({program(name), how}), "leaf"))
      found.insert(path_from(each, "leaf"));
    return found;
  }
};

TEST_F(FramePointers, LeadBeyondTheCopyOfTheStack) {
  EXPECT_THAT(paths("frames", "w-"), ElementsAre(Names{"leaf", "inner", "wide", "outer", "main"}));
}

TEST_F(FramePointers, AreNotFollowedBeyondAFunctionThatKeepsNone) {
  EXPECT_THAT(paths("frames", "wf"), ElementsAre(Names{"leaf", "inner", "wide", "frameless"}));
  EXPECT_THAT(column(inside(samples(), "leaf"), "/truncated"), Each(true));
}

TEST_F(FramePointers, LeadThroughCodeWithoutTables) {
  EXPECT_THAT(paths("frames_untabled", "--"), Contains(Names{"leaf", "inner", "outer", "main"}));
  EXPECT_THAT(paths("frames_untabled", "w-"),
              Contains(Names{"leaf", "inner", "wide", "outer", "main"}));
}

TEST_F(FramePointers, LeaveAMarkWhereACallerMayBeMissing) {
  EXPECT_THAT(paths("frames_untabled", "-f"),
              Contains(Names{"leaf", "inner", "frameless", "[unknown]", "main"}));
}

class GeneratedCode : public FramePointers {};

TEST_F(GeneratedCode, IsNamedByAMapThatIsWrittenAtTheExit) {
  for (const Arguments& more : {Arguments{}, {"--rotate", "20ms"}}) {
    const Outcome recorded =
        record(join({"--sample", "999", "--sched"}, more), {program("work"), "generate-then-name"});
    fs::remove(lines_of(recorded.out).at(0));
    const Records all = print("t");
    EXPECT_THAT(inside(all, "[anonymous code]"), IsEmpty());
    EXPECT_GT(share_of(named(all, "lookback.sample"), "script: count down"), 70);
    EXPECT_TRUE(std::ranges::is_sorted(column(all, "/time_ns").get<std::vector<std::int64_t>>()));
  }
}

TEST_F(GeneratedCode, IsNamedByTheMapInItsContainer) {
  const std::string contained =
      "unshare -mpf sh -c 'exec 3<$0; mount -t tmpfs none /tmp && /dev/fd/3 $1' " + program("work");
  if (!can_run(contained + " nothing")) GTEST_SKIP() << "namespaces can't be made here";
  Child recorder = start_lookback({"record", "-o", "t", "--sample", "999", "--", "/bin/sh", "-c",
                                   contained + " generate-name-and-hold"});
  // A container's /tmp can be reached only while it has a process, and is held open from then on.
  ASSERT_TRUE(wait_until(
      [&] { return can_run("ls -l /proc/" + recorder.pid_text() + "/fd | grep -q ' -> /tmp$'"); }));
  ASSERT_EQ(recorder.finish().status, 0);
  EXPECT_GT(share_of(samples(), "script: count down"), 60);
}

TEST(LateNames, HoldNoMoreThanTheirLimitAndSayWhatStaysUnnamed) {
  struct Collect : Sink {
    void write(const Record& record) override { seen.push_back(*record.seq); }
    void flush() override {}
    void finish() override {}
    std::vector<std::uint64_t> seen;
  } sink;
  constexpr std::uint32_t kNoProcess = 0x7FFF'FFF0;
  const auto names = std::make_shared<symbols::JitMap>(kNoProcess, Time{});
  const Origin origin{.pid = kNoProcess, .process = "vm"};
  const Stack stack{.frame = &names->frame_or_placeholder_at(0x1000)};
  const std::vector<std::byte> fields(10'000);
  symbols::Notes notes;
  symbols::LateNames late(notes, 25'000);
  for (std::uint64_t seq = 0; seq < 4; ++seq) {
    late.write({.origin = &origin, .seq = seq, .fields = fields, .stack = &stack}, names, sink);
  }
  EXPECT_THAT(sink.seen, ElementsAre(0, 1));
  late.release_all(sink);
  EXPECT_THAT(sink.seen, ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(notes.take(),
              ElementsAre(HasSubstr("too many waited"), HasSubstr("wrote no /tmp/perf-PID.map")));
}

class DebugSections : public Profiler {
 protected:
  void SetUp() override { SKIP_WITHOUT_PERF(); }

  // Gives what `record` said.
  std::string sample_copy() const { return record({"--sample", "999"}, {"./copy", "3"}).err; }

  [[nodiscard]] std::string source_file() const {
    const Stack* const stack = find_frame("work::heavy");
    return stack != nullptr ? fs::path(stack->frame->file).filename().string() : "no such frame";
  }
};

TEST_F(DebugSections, CompressedWithZstdGiveLinesOrTheCause) {
  if (!can_run("objcopy --compress-debug-sections=zstd " + program("split") + " copy")) {
    GTEST_SKIP() << "this objcopy has no zstd";
  }
  const bool is_refused = sample_copy().find("no libzstd") != std::string::npos;
  EXPECT_FALSE(is_refused && LOOKBACK_HAS_ZSTD);
  EXPECT_EQ(source_file() == "split.cpp", !is_refused);

  std::string bytes = read_file(work_folder() / "copy");
  const std::string magic = "\x28\xB5\x2F\xFD";
  for (std::size_t at = 0; (at = bytes.find(magic, at)) != std::string::npos;) bytes[at] = 0;
  write_file(work_folder() / "copy", bytes);
  EXPECT_THAT(sample_copy(), HasSubstr("debug sections are compressed with zstd, and "));
  EXPECT_EQ(source_file(), "");
}

TEST_F(DebugSections, LinkedWithoutABuildIdAreUsedOnlyIfTheChecksumMatches) {
  ASSERT_TRUE(can_run("objcopy -R .note.gnu.build-id " + program("split") +
                      " whole && objcopy --only-keep-debug whole symbols &&"
                      " objcopy --strip-all --add-gnu-debuglink=symbols whole copy"));
  sample_copy();
  EXPECT_EQ(source_file(), "split.cpp");
  ASSERT_TRUE(can_run("echo >> symbols"));
  EXPECT_THAT(sample_copy(), HasSubstr("symbols is not used, because it is of another build"));
  EXPECT_EQ(source_file(), "no such frame");
}

TEST(Symbols, OfRustAreDemangledInBothSchemes) {
  const std::string older =
      "_ZN41_$LT$case..Mill$u20$as$u20$case..Work$GT$5grind17h0123456789abcdefE";
  EXPECT_EQ(symbols::stays_mangled(symbols::plain_name(older)), LOOKBACK_HAS_LIBIBERTY == 0);
  if (LOOKBACK_HAS_LIBIBERTY == 0) GTEST_SKIP() << "this build has no libiberty";
  EXPECT_EQ(symbols::plain_name(older), "<case::Mill as case::Work>::grind");
  EXPECT_EQ(symbols::plain_name(older + ".llvm.1234"), "<case::Mill as case::Work>::grind");
  EXPECT_EQ(symbols::plain_name("_ZN22_$LT$car..part..Id$GT$3new17h0123456789abcdefE"),
            "<car::part::Id>::new");
  EXPECT_EQ(symbols::plain_name("_RNvNtCs1234_4shop4till3sum"), "shop::till::sum");
  EXPECT_EQ(symbols::plain_name("_RINvCs1234_4shop3sumlEB2_.llvm.9"), "shop::sum::<i32>");
  EXPECT_EQ(symbols::plain_name("_RNonsense"), "_RNonsense");
}

}  // namespace
}  // namespace lookback::testing
