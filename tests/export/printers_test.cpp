#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <random>
#include <sstream>

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include "base/descriptor.hpp"
#include "base/units.hpp"
#include "model/samples.hpp"
#include "output/json.hpp"
#include "output/text.hpp"
#include "output/text_value.hpp"

namespace lookback::samples {
namespace {

using namespace std::string_literals;
using output::JsonPrinter;
using output::TextPrinter;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::SizeIs;
using testing::StartsWith;
using Lines = std::vector<std::string>;

template <typename Print>
Lines output_of(Print print) {
  const base::Descriptor file(::memfd_create("output", 0));
  print(file.get());
  std::string text(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  EXPECT_EQ(::pread(file.get(), text.data(), text.size(), 0), std::ssize(text));
  Lines lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) lines.push_back(line);
  return lines;
}

void print_all(Sink&& printer, const Samples& samples) {
  for (const Sample& sample : samples) printer.write(sample.record());
  printer.finish();
}

Lines json_lines(const Samples& samples) {
  return output_of([&](int fd) { print_all(JsonPrinter(fd), samples); });
}

std::string json_line(const Sample& sample) { return json_lines({sample}).at(0); }

Lines text_lines(const Samples& samples, const char* zone = "UTC0", bool colour = false) {
  ::setenv("TZ", zone, 1);
  return output_of([&](int fd) { print_all(TextPrinter(fd, {.colour = colour}), samples); });
}

// Without the date line, and the columns up to the level.
Lines text_bodies(const Samples& samples) {
  Lines lines = text_lines(samples);
  lines.erase(lines.begin());
  for (std::string& line : lines) line.erase(0, 51);
  return lines;
}

Sample ended(Sample end, std::int64_t nanoseconds) {
  end.duration = Duration{nanoseconds};
  return end;
}

// Records that have `text` in every place that a program can fill.
Samples with_text_everywhere(const std::string& text) {
  const Payload values = Payload()
                             .text(text, text)
                             .enumeration("e", 1, {{text, 1}})
                             .structure("s", Payload().text(text, text));
  const Origin origin{1, 2, text, text, text};
  Samples samples{
      sample_of({.name = text}, values, values),
      sample_of({.name = text,
                 .kind = Kind::log,
                 .syntax = Syntax::braces,
                 .format = text + "{} {} {}",
                 .file = text},
                values),
      copy_of(model::LossRecord(&origin, Time{Duration{kMorning}}, {1, Time{}, text}).record())};
  for (Sample& sample : samples) sample.origin = origin;
  return samples;
}

TEST(Json, HasTheDocumentedKeys) {
  EXPECT_EQ(json_line(event("db.query", Payload().text("table", "users").number("rows", 7))
                          .at(kMorning + 123'456'789, 5)),
            R"({"time":"2026-12-25T09:30:00.123456789Z","time_ns":1798191000123456789,"pid":41,)"
            R"("tid":43,"process":"server","thread":"worker","kind":"event","name":"db.query",)"
            R"("level":"info","fields":{"table":"users","rows":7},"seq":5})");
  EXPECT_THAT(json_line(event("e").at(-1)),
              StartsWith(R"({"time":"1969-12-31T23:59:59.999999999Z","time_ns":-1,)"));
}

TEST(Json, EachKindAddsItsOwnKeys) {
  EXPECT_THAT(json_line(ended(span_edge(Kind::end, Pairing::id, "r", UINT64_MAX), 12)),
              EndsWith(R"("fields":{},"id":"18446744073709551615","duration_ns":12})"));
  EXPECT_THAT(json_line(span_edge(Kind::begin, Pairing::thread, "s", 1)),
              EndsWith(R"("kind":"begin","name":"s","level":"info","fields":{}})"));
  EXPECT_THAT(
      json_line(sample_of({.name = "c", .kind = Kind::counter}, Payload().number("value", 3))),
      EndsWith(R"("fields":{},"value":3})"));
  EXPECT_THAT(json_line(log_line(Syntax::braces, "try {}", Payload().number("n", 2))),
              EndsWith(R"("file":"src/db.cpp","line":88,"fields":{"n":2},"message":"try 2"})"));
  EXPECT_THAT(json_line(loss(1, 9, 4)),
              EndsWith(R"("fields":{},"count":4,"until_ns":9,"cause":"full"})"));
}

TEST(Json, ContextChannelTruncationAndCursorAppearWhenTheySaySomething) {
  Sample sample = sample_of({.name = "e"}, {}, Payload().text("tenant", "a", kLengthCut));
  sample.truncated = true;
  sample.origin.channel = "audit";
  const Lines lines = output_of([&](int fd) { JsonPrinter(fd).write(sample.record(), "c1"); });
  EXPECT_THAT(lines.at(0), HasSubstr(R"("channel":"audit")"));
  EXPECT_THAT(lines.at(0), EndsWith(R"("context":{"tenant":"a"},"truncated":true,"cursor":"c1"})"));
}

TEST(Json, ValuesAreExact) {
  const auto inf = std::numeric_limits<double>::infinity();
  const Payload values = Payload()
                             .number("min", INT64_MIN)
                             .number("max", UINT64_MAX)
                             .array<double>("d", {0.1, -0.0, 1e300, inf, -inf, std::nan("")})
                             .number("f", 0.1F)
                             .number("b", false)
                             .pointer("p", 0xbeef)
                             .duration("t", -5)
                             .null("n")
                             .blob("x", "\x00\xff"s)
                             .enumeration("known", 1, {{"one", 1}})
                             .enumeration("unknown", 2, {{"one", 1}})
                             .structure("s", Payload().structure("empty", {}));
  EXPECT_THAT(json_line(event("e", values)),
              EndsWith(R"({"min":-9223372036854775808,"max":18446744073709551615,)"
                       R"("d":[0.1,-0.0,1e+300,"inf","-inf","nan"],"f":0.1,"b":false,"p":"0xbeef",)"
                       R"("t":-5,"n":null,"x":"00ff","known":"one","unknown":2,)"
                       R"("s":{"empty":{}}}})"));
}

TEST(Json, AnyBytesGiveValidJsonAndValidTextSurvives) {
  const std::string valid = "größe \0\x1b\x7f\"\\\n\u0085\u2028\U0001F600"s;
  EXPECT_EQ(nlohmann::json::parse(json_line(event("e", Payload().text("t", valid))))["fields"]["t"],
            valid);
  std::mt19937 random(3);
  for (int round = 0; round < 200; ++round) {
    std::string text(random() % 12, '\0');
    for (char& c : text) c = static_cast<char>(random());
    const Lines lines = json_lines(with_text_everywhere(text));
    ASSERT_THAT(lines, SizeIs(3));
    for (const std::string& line : lines) ASSERT_TRUE(nlohmann::json::accept(line)) << line;
  }
}

TEST(Text, LinesAreAlignedAndInLocalTimeWithALineForEachDay) {
  Sample other = event("b").at(kMorning + 86'400'000'000'005).by(1, 2);
  other.origin.thread = "größe";
  EXPECT_THAT(
      text_lines({event("db.query", Payload().text("table", "users").number("rows", 7)), other},
                 "CET-1"),
      ElementsAre(
          "-- 2026-12-25 +0100 --",
          R"(10:30:00.000000000  41/43  worker           info   db.query  table="users" rows=7)",
          "-- 2026-12-26 +0100 --", "10:30:00.000000005  1/2    größe            info   b"));
}

TEST(Text, SpansNestEvenAfterLongjmp) {
  const auto edge = [](Kind kind, const std::string& name, std::uint64_t number) {
    return span_edge(kind, Pairing::thread, name, number);
  };
  EXPECT_THAT(text_bodies({edge(Kind::begin, "outer", 1), edge(Kind::begin, "left", 2), event("in"),
                           event("elsewhere").by(41, 44), edge(Kind::end, "orphan", 0),
                           ended(edge(Kind::end, "outer", 1), 1'500'000), event("after")}),
              ElementsAre("> outer", "  > left", "    in", "elsewhere", "    < orphan",
                          "< outer  1.50ms", "after"));
}

TEST(Text, ShowsMessagesLossesContextsAndCuts) {
  Sample cut = sample_of({.name = "e"}, Payload().text("t", "ab", kLengthCut).null("n"),
                         Payload().number("tenant", 7));
  cut.truncated = true;
  cut.origin.channel = "audit";
  EXPECT_THAT(
      text_bodies({log_line(Syntax::printf, "try %d\n", Payload().number("n", 2)),
                   loss(kMorning, kMorning + 250, 4),
                   span_edge(Kind::begin, Pairing::id, "request", 9), cut}),
      ElementsAre("try 2  (db.cpp:88)", "!! lost 4 records (full) over 250ns", "> request #9",
                  R"(e  t="ab"... n=null  [tenant=7]  @audit  (truncated))"));
}

TEST(Text, DurationsAreRoundedToThreeDigits) {
  Lines shown;
  for (const std::int64_t nanoseconds : {999L, 1000L, 9'995L, 99'949L, 999'500L, 3'600'000'000'000L,
                                         10'800'000'000'000L, 216'000'000'000'000L, -2'924'900L}) {
    base::ByteBuffer out;
    base::append_duration(out, Duration{nanoseconds});
    shown.emplace_back(out.text());
  }
  EXPECT_THAT(shown, ElementsAre("999ns", "1.00us", "10.0us", "99.9us", "1.00ms", "3600s", "3.00h",
                                 "2.50d", "-2.92ms"));
}

TEST(Text, RecordedTextCannotControlTheTerminalOrFakeALine) {
  const std::string hostile = "a\x1b[2J\r\n\0\x7f\x9b\u009b\u200f\u2069\u2028\xc0\x80\xed\xa0\x80"s;
  EXPECT_EQ(base::escape_for_terminal(hostile + "ö"),
            R"(a\x1b[2J\r\n\x00\x7f\x9b\u009b\u200f\u2069\u2028\xc0\x80\xed\xa0\x80ö)");
  const Lines lines = text_lines(with_text_everywhere(hostile));
  EXPECT_THAT(lines, SizeIs(4));
  for (const std::string& line : lines) {
    EXPECT_TRUE(std::all_of(line.begin(), line.end(), [](char c) { return c >= ' ' && c <= '~'; }))
        << line;
  }
}

TEST(Text, ColourAddsOnlyAttributes) {
  const Samples samples = with_text_everywhere("x");
  Lines lines = text_lines(samples, "UTC0", true);
  for (std::string& line : lines) {
    EXPECT_THAT(line, HasSubstr("\x1b["));
    for (std::size_t at = 0; (at = line.find('\x1b')) != std::string::npos;) {
      line.erase(at, line.find('m', at) + 1 - at);
    }
  }
  EXPECT_EQ(lines, text_lines(samples));
}

TEST(Output, AClosedPipeIsToldApartFromOtherFailures) {
  std::signal(SIGPIPE, SIG_IGN);
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  ::close(ends[0]);
  const base::Descriptor pipe(ends[1]);
  EXPECT_THROW(print_all(TextPrinter(pipe.get()), {event("e")}), output::OutputClosed);
  EXPECT_THAT([] { print_all(JsonPrinter(-1), {event("e")}); },
              testing::ThrowsMessage<Error>(HasSubstr("cannot write the output")));
}

}  // namespace
}  // namespace lookback::samples
