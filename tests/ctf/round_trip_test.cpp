// What is written comes back exact, through Lookback's reader and through babeltrace2.
#include <limits>

#include <fmt/format.h>

#include "ctf/fixture.hpp"
#include "ctf/random_samples.hpp"
#include "ctf/rotation.hpp"

namespace lookback::samples {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

// Each sample twice: once in a thread packet, and once, without a seq, in a mixed packet.
Samples in_both_streams(const Samples& samples) {
  Samples all;
  for (const bool numbered : {true, false}) {
    for (const Sample& sample : samples) {
      all.push_back(sample.at(kMorning + static_cast<std::int64_t>(all.size()),
                              numbered ? std::optional(all.size()) : std::nullopt));
    }
  }
  return all;
}

// Adds up babeltrace2's warnings, each of which must give a count.
std::uint64_t discarded_in(const std::string& warnings) {
  const std::string start = "WARNING: Tracer discarded ";
  std::uint64_t total = 0;
  std::istringstream lines(warnings);
  for (std::string line; std::getline(lines, line);) {
    EXPECT_THAT(line, testing::StartsWith(start));
    if (line.starts_with(start)) total += std::stoull(line.substr(start.size()));
  }
  return total;
}

TEST_F(Trace, AnyRecordsComeBackExactAndBabeltraceAgreesOnTimesAndLosses) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const Samples written = RandomSamples(seed).stream(1200);
    const ctf::WriterOptions tight{.packet_size = 700, .thread_files = seed / 2, .sort_size = 9000};
    write(written, seed % 2 == 0 ? tight : ctf::WriterOptions{}, seed % 3 * 100);
    const Samples expected = in_time_order(written);
    ASSERT_EQ(read(), expected);

    const Babeltrace other = babeltrace();
    ASSERT_EQ(other.status, 0) << other.warnings;
    std::vector<std::string> times;
    for (const std::string& line : other.lines) {
      if (line.starts_with("[0")) times.push_back(line.substr(0, 22));  // names may hold newlines
    }
    std::vector<std::string> expected_times;
    std::uint64_t lost = 0;
    for (const Sample& sample : expected) {
      expected_times.push_back(fmt::format("[{:020}]", sample.time));
      if (sample.type->kind == Kind::lost) lost += loss_of(sample.record()).count;
    }
    EXPECT_EQ(times, expected_times);
    EXPECT_EQ(discarded_in(other.warnings), lost);
  }
}

TEST_F(Trace, BabeltraceShowsEveryValueExactly) {
  Sample cut = event("cut", Payload().text("t", "abc", kLengthCut));
  cut.truncated = true;
  const std::vector<std::pair<Sample, std::string>> cases{
      {event("e", Payload().number("a", INT64_MIN).number("b", UINT64_MAX).number("c", 'A')),
       "{ a = -9223372036854775808, b = 18446744073709551615, c = 65 }"},
      {event("e", Payload().number("f", 0.25F).number("d", -1.5e300).number("b", true)),
       R"({ f = 0.25, d = -1.5e+300, b = ( "true" : container = 1 ) })"},
      {event("e",
             Payload().pointer("p", 0xBEEF).duration("d", -7).enumeration("e", -2, {{"x", -2}})),
       R"({ p = 0xBEEF, d = -7, e = ( "x" : container = -2 ) })"},
      {event("e", Payload().text("t", "größe").null("n").text("z", "a\0\xff"s)),
       "{ t = \"größe\", n = \"(null)\", z = \"a\U0010FE00\U0010FEFF\" }"},
      {event("e", Payload().array<short>("a", {1, -2}).blob("b", "\x7f")),
       "{ _a_length = 2, a = [ [0] = 1, [1] = -2 ], _b_length = 1, b = [ [0] = 0x7F ] }"},
      {event("e", Payload().structure("struct", Payload().number("a b", 1).number("a_b", 2))),
       "{ struct = { a_b_2 = 1, a_b = 2 } }"},
      {sample_of({.name = "e"}, Payload().number("n", 1), Payload().text("tenant", "x")),
       R"({ tenant = "x" }, { n = 1 })"},
      {span_edge(Kind::end, Pairing::id, "s", UINT64_MAX), "{ id = 18446744073709551615 }, { }"},
      {log_line(Syntax::braces, "retry {}", Payload().number("arg0", 3)),
       R"({ format = ( "retry {}" : container = 0 ) }, { arg0 = 3 })"},
      {cut, R"({ truncated = 1 }, { t = "abc" })"}};
  Samples samples;
  for (const auto& [sample, text] : cases) samples.push_back(sample);
  write(in_both_streams(samples));

  EXPECT_EQ(read(), in_both_streams(samples));
  const std::vector<std::string> lines = babeltrace_lines();
  ASSERT_THAT(lines, SizeIs(2 * cases.size()));
  for (std::size_t i = 0; i < lines.size(); ++i) {
    EXPECT_THAT(lines[i],
                HasSubstr(R"(pid = 41, tid = 43, process = "server", thread = "worker")"));
    EXPECT_THAT(lines[i], EndsWith(cases[i % cases.size()].second));
  }
}

TEST_F(Trace, BabeltraceShowsAnEventAndItsWriterAndNothingElse) {
  write({span_edge(Kind::begin, Pairing::thread, "db.commit", 7).at(kMorning, 0)});
  EXPECT_THAT(babeltrace_lines(),
              ElementsAre(R"([01798191000000000000] db.commit:begin: { pid = 41, tid = 43, )"
                          R"(process = "server", thread = "worker", channel = "" }, )"
                          R"({ span = 7 }, { })"));
}

TEST_F(Trace, WithNoRecordsIsValid) {
  write({});
  EXPECT_THAT(read(), IsEmpty());
  EXPECT_FALSE(ctf::open_trace(folder_)->extent());
  EXPECT_THAT(babeltrace_lines(), IsEmpty());
}

TEST_F(Trace, KeepsARecordLargerThanAPacket) {
  const Samples samples =
      in_both_streams({event("big", Payload().text("t", std::string(1 << 20, '\xff'))), tick(0)});
  write(samples);
  EXPECT_TRUE(read() == samples);
}

TEST_F(Trace, TakesUnderEighteenAndAHalfBytesForAnEventOfTwelve) {
  constexpr std::uint64_t kCount = 50'000;
  ctf::TraceWriter writer(folder_);
  write_to(writer, ticks(kCount), 10'000);
  writer.finish();
  std::uint64_t on_disk = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder_)) {
    if (entry.is_regular_file()) on_disk += entry.file_size();
  }
  EXPECT_EQ(writer.bytes_written(), on_disk);
  EXPECT_LE(on_disk, kCount * 37 / 2);
}

TEST_F(Trace, HasFewFilesAfterManyShortThreads) {
  Samples samples;
  for (std::uint32_t tid = 0; tid < 100'000; ++tid) {
    Sample& sample = samples.emplace_back(tick(tid).by(tid / 50, tid));
    sample.seq = 0;
  }
  write(samples, {}, 7000);
  EXPECT_TRUE(read() == samples);
  EXPECT_LE(stream_file_count(), ctf::WriterOptions{}.thread_files + 1);
}

TEST_F(Trace, HasFewFilesWithThousandsOfLiveThreadsAndAStraggler) {
  Samples samples;
  for (std::uint64_t round = 0; round < 20; ++round) {
    for (std::uint32_t tid = 1; tid < 2000; ++tid) {
      const auto time = static_cast<std::int64_t>(round * 2000 + tid * 7 % 2000);
      samples.push_back(tick(0).at(kMorning + time, round).by(1, tid));
    }
    samples.push_back(tick(round).at(static_cast<std::int64_t>(round)));
  }
  write(samples, {}, 2000);
  EXPECT_TRUE(read() == in_time_order(samples));
  EXPECT_LE(stream_file_count(), ctf::WriterOptions{}.thread_files + 2);
  EXPECT_THAT(babeltrace_lines(), SizeIs(samples.size()));
}

TEST_F(Trace, KnowsItsExtentAndSkipsWholePackets) {
  const Samples samples = ticks(1000);
  write(samples, {.packet_size = 500});
  const auto source = ctf::open_trace(folder_);
  EXPECT_EQ(source->extent().value().first, samples.front().record().time);
  EXPECT_EQ(source->extent().value().last, samples.back().record().time);

  source->skip_to(samples[900].record().time);
  const Samples rest = read_all(*source);
  ASSERT_THAT(rest, SizeIs(testing::AllOf(testing::Ge(100), testing::Le(130))));
  EXPECT_TRUE(std::equal(rest.rbegin(), rest.rend(), samples.rbegin()));
}

TEST_F(Trace, RotatedPiecesReadAloneAndAsOne) {
  const Samples written = RandomSamples(99).stream(1500);
  ctf::RotatingWriter writer(folder_, {.size = 10'000});
  write_to(writer, written);
  writer.finish();

  const Samples expected = in_time_order(written);
  EXPECT_EQ(read(), expected);
  EXPECT_EQ(ctf::open_trace(folder_)->extent().value().last, expected.back().record().time);
  EXPECT_EQ(babeltrace().status, 0);

  const std::vector<ctf::PieceFolder> pieces = ctf::pieces_in(folder_);
  ASSERT_GT(pieces.size(), 3U);
  std::size_t total = 0;
  for (const ctf::PieceFolder& piece : pieces) total += read(piece.folder).size();
  EXPECT_EQ(total, written.size());
}

TEST_F(Trace, GrowingPiecesKeepTheExtentTheyHadWhenOpened) {
  const Samples samples = ticks(15);
  ctf::RotatingWriter writer(folder_, {.period = Duration{100}});
  write_to(writer, samples);
  writer.flush();
  const auto source = ctf::open_trace(folder_);
  write_to(writer, {tick(15)});
  writer.flush();
  EXPECT_EQ(source->extent().value().last, samples.back().record().time);
  EXPECT_EQ(read_all(*source), samples);
}

TEST_F(Trace, RotationKeepsAllThatIsWithinAnAge) {
  const Samples samples = ticks(100);
  ctf::RotatingWriter writer(folder_, {.period = Duration{100}, .keep_age = Duration{250}});
  write_to(writer, samples);
  writer.finish();
  EXPECT_EQ(read(), Samples(samples.begin() + 70, samples.end()));
}

TEST_F(Trace, RotationKeepsToASize) {
  constexpr std::uintmax_t kLimit = 100'000;
  const Samples samples = ticks(20'000);
  ctf::RotatingWriter writer(folder_, {.size = 10'000, .keep_size = kLimit});
  write_to(writer, samples);
  writer.finish();
  std::uintmax_t on_disk = 0;
  for (const auto& entry : fs::recursive_directory_iterator(folder_))
    on_disk += entry.is_regular_file() ? entry.file_size() : 0;
  EXPECT_THAT(on_disk, testing::AllOf(testing::Le(kLimit), testing::Gt(kLimit * 8 / 10)));
  const Samples kept = read();
  EXPECT_TRUE(std::equal(kept.rbegin(), kept.rend(), samples.rbegin()));
}

TEST_F(Trace, RotationKeepsTheNewestPiecesAndReportsAMissingOne) {
  const Samples samples = ticks(100);
  ctf::RotatingWriter writer(folder_, {.period = Duration{100}, .keep = 3});
  write_to(writer, samples);
  EXPECT_EQ(ctf::state_of(folder_), ctf::TraceState::being_written);
  writer.finish();
  EXPECT_EQ(ctf::state_of(folder_), ctf::TraceState::finished);
  EXPECT_THAT(ctf::names_in(folder_), ElementsAre("piece_000008", "piece_000009", "piece_000010"));
  EXPECT_EQ(read(), Samples(samples.begin() + 70, samples.end()));

  fs::remove_all(folder_ / "piece_000009");
  const auto source = ctf::open_trace(folder_);
  EXPECT_THAT(read_all(*source), SizeIs(20));
  EXPECT_THAT(source->damage(), ElementsAre(HasSubstr("between piece_000008 and piece_000010")));
}

}  // namespace
}  // namespace lookback::samples
