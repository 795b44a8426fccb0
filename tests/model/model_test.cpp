#include <algorithm>
#include <climits>
#include <random>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lookback/value.hpp>

#include "model/payload.hpp"
#include "model/render.hpp"
#include "model/samples.hpp"
#include "stream/merge.hpp"
#include "stream/spans.hpp"

namespace lookback::samples {
namespace {

using testing::ElementsAre;

TEST(Schema, EqualTypesAreOneObjectAndOthersAreNot) {
  const EventType* first = event("a", Payload().number("n", 1)).type;
  const EventType* wider = event("a", Payload().number("n", 1L)).type;
  EXPECT_EQ(event("a", Payload().number("n", 2)).type, first);
  EXPECT_EQ(&intern(*wider), wider);
  EXPECT_NE(wider->index, first->index);
}

TEST(Schema, RepeatedKeysGetASuffixThatNoSiblingHas) {
  const EventType& type =
      *event("e", Payload().number("a", 1).number("a", 1).number("a_2", 1).number("a", 1)).type;
  std::vector<std::string> keys;
  for (const Field& field : type.fields) keys.push_back(field.key);
  EXPECT_THAT(keys, ElementsAre("a", "a_3", "a_2", "a_4"));
}

TEST(Schema, FixedSizeLooksIntoStructures) {
  EXPECT_EQ(fixed_size(Payload().number("a", 1).structure("s", Payload().pointer("p", 0)).fields),
            12U);
  EXPECT_FALSE(fixed_size(Payload().structure("s", Payload().text("t", "")).fields));
}

TEST(Schema, MalformedFieldsAreNotSound) {
  const Field number{.key = "n", .size = 4};
  EXPECT_TRUE(model::is_sound(number));
  EXPECT_FALSE(model::is_sound(Field{.key = "n", .size = 3}));
  EXPECT_FALSE(model::is_sound(Field{.key = "r", .shape = Shape::real, .size = 2}));
  EXPECT_FALSE(model::is_sound(Field{.key = "x", .shape = static_cast<Shape>(99), .size = 4}));
  EXPECT_FALSE(model::is_sound(Field{.key = "a", .shape = Shape::array}));
  EXPECT_FALSE(model::is_sound(
      Field{.key = "a", .shape = Shape::array, .members = Payload().text("t", "").fields}));

  Field nested = number;
  for (int depth = 0; depth <= model::kMaxNesting; ++depth) {
    EXPECT_TRUE(model::is_sound(nested));
    nested = Field{.key = "s", .shape = Shape::structure, .members = {nested}};
  }
  EXPECT_FALSE(model::is_sound(nested));
}

Payload every_shape() {
  return Payload()
      .number("i", std::int8_t{-5})
      .text("t", "abc", kLengthCut)
      .structure("s", Payload().null("n").number("f", 0.5F))
      .array<std::int16_t>("a", {1, -2})
      .enumeration("e", std::uint8_t{200}, {{"big", 200}});
}

TEST(Payloads, AreMeasuredAndEveryCutIsRefused) {
  const Payload payload = every_shape();
  const auto check = model::check_payload(payload.fields, base::bytes_of(payload.bytes + "more"));
  ASSERT_TRUE(check);
  EXPECT_EQ(check->size, payload.bytes.size());
  EXPECT_TRUE(check->truncated);
  for (std::size_t size = 0; size < payload.bytes.size(); ++size) {
    EXPECT_FALSE(model::check_payload(payload.fields, base::bytes_of(payload.bytes).first(size)));
  }
}

TEST(Payloads, WithALengthThatCannotBeRightAreRefused) {
  const Payload text = Payload().text("t", "abc");
  EXPECT_FALSE(model::check_payload(text.fields, base::bytes_of(text.bytes).first(6)));
  EXPECT_FALSE(model::check_payload(Payload().array<int>("a", {}).fields,
                                    base::bytes_of(Payload().blob("a", "123456").bytes)));
  const Payload null = Payload().text("t", "x", kLengthNull);
  EXPECT_FALSE(model::check_payload(null.fields, base::bytes_of(null.bytes)));
}

TEST(Values, AreFoundByKeyWithTheirTypes) {
  const Sample sample = event("e", every_shape());
  const Values values = fields_of(sample.record());
  EXPECT_EQ(values.find("i").value().as_signed(), -5);
  EXPECT_EQ(values.find("t").value().as_text(), "abc");
  EXPECT_TRUE(values.find("t").value().is_cut());
  EXPECT_TRUE(values.find("s").value().members().find("n").value().is_null());
  EXPECT_EQ(values.find("s").value().members().find("f").value().as_real(), 0.5);
  EXPECT_EQ(values.find("a").value().element_count(), 2U);
  EXPECT_EQ(values.find("a").value().element(1).as_signed(), -2);
  EXPECT_EQ(values.find("e").value().label(), "big");
  EXPECT_FALSE(values.find("absent"));
}

TEST(Losses, KeepTheirPayloadWhenCopied) {
  const Origin origin;
  auto original = std::make_unique<model::LossRecord>(
      &origin, Time{Duration{5}}, Loss{7, Time{Duration{9}}, std::string("overwritten")});
  const model::LossRecord copy = *original;
  original.reset();
  EXPECT_EQ(loss_of(copy.record()).count, 7U);
  EXPECT_EQ(loss_of(copy.record()).until, Time{Duration{9}});
  EXPECT_EQ(loss_of(copy.record()).cause, "overwritten");
}

std::string braces(const std::string& format, const Payload& arguments = {}) {
  return message_of(log_line(Syntax::braces, format, arguments).record());
}

std::string printed(const std::string& format, const Payload& arguments = {}) {
  return message_of(log_line(Syntax::printf, format, arguments).record());
}

template <typename... T>
Payload numbers(T... values) {
  Payload payload;
  (payload.number("arg", values), ...);
  return payload;
}

TEST(Messages, BracesApplyEachSpecification) {
  EXPECT_EQ(braces("{} {:x} {:#06x} {:.2f} {:>4}", numbers(-1, 255U, 42, 3.14159, 7)),
            "-1 ff 0x002a 3.14    7");
  EXPECT_EQ(braces("{{{1}}} {0} {0:+}", numbers(1, 2)), "{2} 1 +1");
  EXPECT_EQ(braces("{:{}.{}f}|{}", numbers(1.25, 6, 1, 0.1F)), "   1.2|0.1");
  EXPECT_EQ(braces("{:>5}|{:.2}|{:c}", Payload().text("a", "ab").text("b", "xyz").number("c", 65)),
            "   ab|xy|A");
}

TEST(Messages, PrecisionOfTextMayExceedTheWidestPadding) {
  const Payload text = Payload().text("a", std::string(3000, 'x'));
  EXPECT_EQ(braces("{:.2000}", text).size(), 2000U);
  EXPECT_EQ(braces("{:.99999999999999999999}", text).size(), 3000U);
  EXPECT_EQ(printed("%.2000s", text).size(), 2000U);
}

TEST(Messages, BracesShowEveryShape) {
  EXPECT_EQ(braces("{} {} {} {} {}", every_shape()), "-5 abc {n=(null), f=0.5} [1, -2] big");
  EXPECT_EQ(braces("{3:02x} {4:d} {4:>4}", every_shape()), "[01, -2] 200  big");
  EXPECT_EQ(braces("{} {:p} {} {} {}", Payload()
                                           .duration("d", -1'500'000)
                                           .pointer("p", 0xbeef)
                                           .number("b", true)
                                           .blob("x", "\x01\xff")
                                           .duration("m", INT64_MIN)),
            "-1.5ms 0xbeef true 01ff -9223372036.854775808s");
}

TEST(Messages, BadFormatsLoseNothingThatCanBeShown) {
  EXPECT_EQ(braces("{} {} {9} } {", numbers(1)), "1 {} {9} } {");
  EXPECT_EQ(braces("{:q} {:.2f}", Payload().number("a", 5).text("b", "hello")), "5 hello");
  EXPECT_EQ(printed("%d %d %y %", numbers(1)), "1 %d %y %");
  EXPECT_EQ(printed("%s %d", Payload().number("a", 5).text("b", "x")), "5 x");
}

TEST(Messages, PrintfFollowsTheCLibrary) {
  EXPECT_EQ(printed("%d|%5u|%-4x|%#o|%+.3lld|%%", numbers(-1, 7U, 255, 8, 5L)),
            "-1|    7|ff  |010|+005|%");
  EXPECT_EQ(printed("%hhd %hu %x %lx %c", numbers(200, -1, -1, -1L, 65)),
            "-56 65535 ffffffff ffffffffffffffff A");
  EXPECT_EQ(printed("%*.*f|%*d|%e|%Lg", numbers(7, 2, 3.14159, -3, 1, 1e10, 0.5)),
            "   3.14|1  |1.000000e+10|0.5");
  EXPECT_EQ(printed("%4.2s|%s|%p|%p",
                    Payload().text("a", "xyz").null("b").pointer("c", 16).pointer("d", 0)),
            "  xy|(null)|0x10|(nil)");
  EXPECT_EQ(printed("a%nb %m %d", numbers(ENOENT, 3)), "ab No such file or directory 3");
  EXPECT_EQ(message_of(log_line(Syntax::printf_dynamic, "",
                                Payload().text("format", "%d items").number("n", 3))
                           .record()),
            "3 items");
}

TEST(Messages, NoFormatThrowsOrGrowsWithoutBound) {
  const auto widest = static_cast<std::size_t>(model::kMaxFormatWidth);
  EXPECT_EQ(braces("{:2000000000}", numbers(1)).size(), widest);
  EXPECT_EQ(braces("{:{}{}}", numbers(1, INT_MAX, INT_MAX)).size(), widest);
  EXPECT_EQ(printed("%*d", numbers(INT_MIN, 1)).size(), widest);
  EXPECT_EQ(printed("%.2000000000f", numbers(1.0)).size(), widest + 2);
  EXPECT_LT(braces("{:999}", Payload().array("a", std::vector<char>(100'000))).size(),
            2 * model::kMaxMessageGrowth);

  std::mt19937 random(1);
  const std::string alphabet = "{{{}}}%%::.*019#<^+ -xfdscgeaLhlpnm?\xff";
  const Payload arguments = every_shape().number("r", 1e300).pointer("p", 1).number("b", true);
  for (int round = 0; round < 20'000; ++round) {
    std::string format(random() % 14, ' ');
    for (char& c : format) c = alphabet[random() % alphabet.size()];
    const Values values(arguments.fields, base::bytes_of(arguments.bytes));
    std::string out;
    model::append_braces(out, "{" + std::to_string(round % 8) + ":" + format + "}", values, 4096);
    model::append_printf(out, format, std::next(values.begin(), round % 8), values.end(), 4096);
    ASSERT_LT(out.size(), 16'384U) << format;
  }
}

std::unique_ptr<Source> merged(const std::vector<Samples>& inputs) {
  std::vector<std::unique_ptr<Source>> sources;
  sources.reserve(inputs.size());
  for (const Samples& input : inputs) {
    sources.push_back(std::make_unique<SampleSource>(input, std::vector<std::string>{"bad"}));
  }
  return stream::merge(std::move(sources));
}

TEST(Merge, OrdersByTimeThenPidTidAndSeq) {
  std::mt19937 random(2);
  for (const std::size_t count : {1U, 2U, 3U, 1000U}) {
    Samples expected;
    std::vector<Samples> inputs(count);
    for (std::uint32_t i = 0; i < 4000; ++i) {
      expected.push_back(event("e").at(i / 40, i % 4).by(i / 20 % 2, i / 4 % 5));
      inputs[random() % count].push_back(expected.back());
    }
    const auto source = merged(inputs);
    EXPECT_EQ(source->extent().value().last, Time{Duration{99}});
    EXPECT_EQ(read_all(*source), expected);
    EXPECT_EQ(source->next(), nullptr);
    EXPECT_EQ(source->damage().size(), count);
  }
  EXPECT_EQ(merged({})->next(), nullptr);
}

TEST(Merge, PutsALossBetweenTheRecordsAroundIt) {
  const Samples expected{event("e").at(1, 0), loss(1, 2, 5), loss(2, 2, 1), event("e").at(2, 7)};
  EXPECT_EQ(read_all(*merged({{expected[1], expected[2]}, {expected[0], expected[3]}})), expected);
}

constexpr std::int64_t kUnpaired = -1;

// The duration of each end.
std::vector<std::int64_t> durations(const Samples& samples) {
  std::vector<std::int64_t> found;
  const auto source = stream::pair_spans(std::make_unique<SampleSource>(samples));
  while (const Record* record = source->next()) {
    if (record->type->kind != Kind::end) continue;
    found.push_back(record->duration.value_or(Duration{kUnpaired}).count());
  }
  return found;
}

Sample enter(std::int64_t time, std::uint64_t number, const std::string& name = "s") {
  return span_edge(Kind::begin, Pairing::thread, name, number).at(time);
}
Sample leave(std::int64_t time, std::uint64_t number, const std::string& name = "s") {
  return span_edge(Kind::end, Pairing::thread, name, number).at(time);
}
Sample request(std::int64_t time, std::uint64_t id) {
  return span_edge(Kind::begin, Pairing::id, "r", id).at(time);
}
Sample reply(std::int64_t time, std::uint64_t id) {
  return span_edge(Kind::end, Pairing::id, "r", id).at(time).by(41, 99);
}

TEST(Spans, PairWithinTheirThreadByNameAndNumber) {
  EXPECT_THAT(durations({enter(0, 1), enter(1, 1).by(41, 44), enter(2, 2), leave(5, 2),
                         leave(6, 1, "other"), leave(10, 1), leave(21, 1).by(41, 44)}),
              ElementsAre(3, kUnpaired, 10, 20));
}

TEST(Spans, ThatLostTheirBeginOrEndAreNeverPairedWithAnother) {
  EXPECT_THAT(durations({enter(0, 1), enter(1, 2), loss(1, 4, 2), leave(5, 3), leave(9, 1)}),
              ElementsAre(kUnpaired, 9));
}

TEST(Spans, OfANewThreadWithAnOldTidAreNotPairedAcrossALoss) {
  EXPECT_THAT(durations({enter(0, 1).at(0, 50), loss(5, 6, 3), leave(7, 1).at(7, 3)}),
              ElementsAre(kUnpaired));
}

TEST(Spans, AroundManyLeftByLongjmpStillPair) {
  Samples samples{enter(0, 0)};
  const Sample abandoned = enter(1, 0);
  for (std::uint64_t number = 1; number < 20'000; ++number) {
    samples.emplace_back(abandoned).span = number;
  }
  samples.insert(samples.end(), {enter(2, 20'000), leave(3, 20'000), leave(9, 0)});
  EXPECT_THAT(durations(samples), ElementsAre(1, 9));
}

TEST(Spans, WithAnIdPairAcrossThreadsButNotProcesses) {
  EXPECT_THAT(durations({request(0, 7), reply(1, 7).by(42, 42), reply(4, 7), reply(5, 7)}),
              ElementsAre(kUnpaired, 4, kUnpaired));
}

TEST(Spans, WithAnIdAreNotPairedAcrossALossInTheirProcess) {
  EXPECT_THAT(durations({request(0, 7), loss(1, 2, 2).by(41, 50), reply(3, 7), request(4, 7),
                         loss(5, 6, 2).by(42, 42), reply(8, 7), loss(9, 12, 2).by(41, 50),
                         request(10, 7), reply(13, 7)}),
              ElementsAre(kUnpaired, 4, kUnpaired));
}

TEST(Spans, PastTheLimitAreForgottenOldestFirstFromTheNameWithMost) {
  for (const Pairing pairing : {Pairing::thread, Pairing::id}) {
    std::vector<std::uint64_t> abandoned;
    stream::OpenSpans spans(
        stream::OpenSpans::Keep::values,
        [&](const stream::OpenSpan& span) { abandoned.push_back(span.number); }, 9);
    const auto take = [&](Kind kind, const std::string& name, std::uint32_t number) {
      return spans.take(
                 span_edge(kind, pairing, name, number).at(number).by(41, number + 1).record()) !=
             nullptr;
    };
    take(Kind::begin, "slow", 0);
    for (std::uint32_t number = 1; number <= 8; ++number) take(Kind::begin, "leak", number);
    EXPECT_THAT(spans.warnings(), ElementsAre());
    take(Kind::begin, "leak", 9);
    EXPECT_THAT(abandoned, ElementsAre(1, 2, 3, 4));
    EXPECT_FALSE(take(Kind::end, "leak", 4));
    EXPECT_TRUE(take(Kind::end, "leak", 5));
    EXPECT_TRUE(take(Kind::end, "slow", 0));
    EXPECT_THAT(spans.warnings(), ElementsAre(::testing::HasSubstr("the oldest 4 named 'leak'")));
  }
}

}  // namespace
}  // namespace lookback::samples
