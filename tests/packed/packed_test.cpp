// What is packed comes back exact, and a damaged file gives all that is sound.
#include "ctf/random_samples.hpp"
#include "packed/fixture.hpp"

namespace lookback::samples {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

TEST_F(Packed, AnyRecordsComeBackExact) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    SCOPED_TRACE(seed);
    const Samples written = RandomSamples(seed).stream(1200);
    pack(written, seed % 2 == 0 ? 20 + seed : 65'536, std::size_t{seed} % 3 * 100);
    ASSERT_EQ(unpack(), in_time_order(written));
  }
}

TEST_F(Packed, NumbersAtTheEndsOfTheirRangesComeBackExact) {
  std::mt19937_64 random(1);
  constexpr std::array<std::uint64_t, 7> kEdges{
      0, 1, UINT64_MAX, 1ULL << 63, (1ULL << 63) - 1, 0x80, 0x8000'0000};
  Samples written;
  for (std::int64_t time = 0; time < 3000; ++time) {
    const std::uint64_t bits = time < 1000   ? kEdges.at(random() % kEdges.size())
                               : time < 2000 ? random()
                                             : written.size() * (UINT64_MAX / 700);
    const Payload values = Payload()
                               .number("a", bits)
                               .number("b", static_cast<std::int8_t>(bits))
                               .number("c", static_cast<std::int32_t>(bits))
                               .number("d", std::bit_cast<double>(bits));
    written.push_back(
        span_edge(Kind::begin, Pairing::id, "s", bits, values).at(time - 1500, bits / 2));
  }
  pack(written, 500);
  EXPECT_EQ(unpack(), written);
}

TEST_F(Packed, StacksComeBackWithTheirCallersAndWhetherTheyWereCut) {
  const Frame* const outer =
      &intern(Frame{.function = "outer", .file = "a.c", .line = 7, .module = "a.out"});
  const Frame* const inner = &intern(Frame{.function = "inner", .offset = 99, .inlined = true});
  const std::vector<const Stack*> stacks{stacks_.add(std::array{inner, outer}, false), nullptr,
                                         stacks_.add(std::array{inner, inner, outer}, true),
                                         stacks_.add(std::array{outer}, false)};
  packed::Writer writer(path());
  Sample sample = sample_of({.name = "here", .has_stack = true});
  for (const Stack* const stack : stacks) {
    ++sample.time;
    Record record = sample.record();
    record.stack = stack;
    writer.write(record);
  }
  writer.finish();
  const auto source = records();
  for (const Stack* const stack : stacks) EXPECT_EQ(source->next()->stack, stack);
}

TEST_F(Packed, KeepsNoRecordsOrOneLargerThanABlock) {
  pack({}, 10);
  EXPECT_THAT(unpack(), IsEmpty());
  EXPECT_FALSE(records()->extent());
  const Samples samples{
      tick(0), event("big", Payload().text("t", std::string(20 << 20, 'x'))).at(kMorning + 1),
      tick(1)};
  pack(samples, 10);
  EXPECT_TRUE(unpack() == samples);
}

TEST_F(Packed, SteadyEventsTakeNextToNothing) {
  pack(ticks(50'000), 65'536);
  EXPECT_LT(fs::file_size(path()), 2200U);
}

TEST_F(Packed, AnyOneWrongByteCostsAtMostItsBlockAndIsNeverSilent) {
  const Samples written = ticks(30);
  pack(written, 10);
  const std::string sound = contents_of(path());
  for (std::size_t at = 0; at < sound.size(); ++at) {
    std::string bytes = sound;
    bytes[at] ^= 0x10;
    put_contents(path(), bytes);
    ASSERT_TRUE(packed::is_packed(bytes));
    const auto source = records();
    const Samples left = read_all(*source);
    ASSERT_TRUE(std::ranges::includes(written, left, {}, &Sample::time, &Sample::time));
    for (const Sample& sample : left) ASSERT_EQ(sample, written.at(sample.seq.value())) << at;
    ASSERT_GE(left.size(), 20U) << at;
    ASSERT_TRUE(left.size() == written.size() || !source->damage().empty()) << at;
  }
}

TEST_F(Packed, FileThatIsCutAnywhereGivesItsWholeBlocksAndSaysSo) {
  const Samples written = ticks(30);
  pack(written, 10);
  const std::string sound = contents_of(path());
  const std::vector<packed::BlockEntry> blocks = file()->directory.blocks();
  for (std::size_t size = packed::kMagic.size(); size < sound.size(); ++size) {
    put_contents(path(), sound.substr(0, size));
    const auto source = records();
    const Samples left = read_all(*source);
    ASSERT_TRUE(std::equal(left.begin(), left.end(), written.begin())) << size;
    ASSERT_GE(left.size(), size >= blocks[2].offset ? 20U : size >= blocks[1].offset ? 10U : 0U);
    ASSERT_TRUE(file()->directory.is_unfinished() || !source->damage().empty()) << size;
  }
}

TEST_F(Packed, FileReadsWhileItIsWrittenAndAfterItsWriterGaveUp) {
  {
    packed::Writer writer(path());
    write_to(writer, ticks(7));
    writer.note_fate(41,
                     {.name = "server", .ending = stream::Ending::crashed, .signal = "SIGSEGV"});
    writer.flush();
    EXPECT_EQ(unpack(), ticks(7));
    EXPECT_FALSE(file()->directory.is_unfinished());
    EXPECT_THAT([this] { pack({}, 1); }, ThrowsMessage<Error>(HasSubstr("still being written")));
  }
  EXPECT_EQ(unpack(), ticks(7));
  EXPECT_EQ(records()->fates().at(41).signal, "SIGSEGV");
  EXPECT_TRUE(file()->directory.is_unfinished());
}

TEST_F(Packed, NewerFormatIsRefusedByItsNumber) {
  pack(ticks(3), 10);
  std::string bytes = contents_of(path());
  bytes[8] = 2;
  bytes[12] = ~2;
  put_contents(path(), bytes);
  EXPECT_THAT([this] { (void)file(); },
              ThrowsMessage<Error>(AllOf(HasSubstr("format 2"), HasSubstr("newer Lookback"))));
}

TEST_F(Packed, ReplacesNothingButAPackedFile) {
  put_contents(path(), "my notes");
  EXPECT_THAT([this] { pack({}, 1); }, ThrowsMessage<Error>(HasSubstr("no packed file")));
  EXPECT_EQ(contents_of(path()), "my notes");
  EXPECT_THAT([this] { const packed::Writer writer(folder_); },
              ThrowsMessage<Error>(HasSubstr("is a folder")));
  EXPECT_THAT([] { const packed::Writer writer("/dev/full"); },
              ThrowsMessage<Error>(HasSubstr("No space left")));
}

}  // namespace
}  // namespace lookback::samples
