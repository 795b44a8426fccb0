// Selections over a source, and the moments that bound them.
#include "stream/selection.hpp"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/builtin.hpp"
#include "stream/moment.hpp"

namespace lookback::stream {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr Time kMorning{1798191000s};  // 2026-12-25T09:30:00Z

struct Payload {
  std::vector<std::byte> bytes{};

  template <class T>
  Payload& number(T value) {
    const auto raw = std::as_bytes(std::span(&value, 1));
    for (const std::byte byte : raw) {
      bytes.push_back(byte);
    }
    return *this;
  }
  Payload& text(std::string_view value) {
    number(static_cast<std::uint32_t>(value.size()));
    for (const char c : value) {
      number(c);
    }
    return *this;
  }
};

// Records are told apart by their second after kMorning.
struct Entry {
  int second = 0;
  const EventType* type = nullptr;
  Payload fields{};
  Payload context{};
  std::string channel{};
  std::optional<Duration> duration{};
};

Entry query(int second, std::int32_t rows, std::string channel = "") {
  const EventType& type =
      intern({.name = "db.query",
              .file = "src/db.cpp",
              .line = 7,
              .fields = {{"table", Shape::text}, {"rows", Shape::signed_int, 4}}});
  return {second, &type, Payload().text("users").number(rows), {}, std::move(channel)};
}

Entry tick(int second) { return {second, &intern({.name = "net.tick", .level = Level::debug})}; }

Entry loss(int second, int until, std::string channel = "") {
  const Origin origin;
  const model::LossRecord lost(&origin, kMorning,
                               {3, kMorning + std::chrono::seconds(until), "full"});
  const ByteView fields = lost.record().fields;
  return {second, &model::lost_type(), {{fields.begin(), fields.end()}}, {}, std::move(channel)};
}

// Reuses its storage for every record, as real sources do.
class ListedSource final : public Source {
 public:
  explicit ListedSource(std::vector<Entry> entries) : entries_(std::move(entries)) {}

  const Record* next() override {
    if (position_ == entries_.size()) {
      return nullptr;
    }
    ++reads;
    current_ = entries_[position_++];
    origin_ = {.pid = 41, .tid = 43, .channel = current_.channel};
    record_ = {.type = current_.type,
               .origin = &origin_,
               .time = time_of(current_),
               .context = current_.context.bytes,
               .fields = current_.fields.bytes,
               .duration = current_.duration};
    return &record_;
  }
  [[nodiscard]] std::vector<std::string> damage() const override { return {"a torn packet"}; }
  std::optional<Extent> extent() override {
    if (entries_.empty()) {
      return std::nullopt;
    }
    return Extent{time_of(entries_.front()), time_of(entries_.back())};
  }
  void skip_to(Time time) override {
    while (can_skip && position_ < entries_.size() && time_of(entries_[position_]) < time) {
      ++position_;
    }
  }

  int reads = 0;
  bool can_skip = false;

 private:
  static Time time_of(const Entry& entry) { return kMorning + std::chrono::seconds(entry.second); }

  std::vector<Entry> entries_;
  std::size_t position_ = 0;
  Entry current_;
  Origin origin_;
  Record record_;
};

std::vector<std::int64_t> seconds_in(Source& source) {
  std::vector<std::int64_t> seconds;
  while (const Record* record = source.next()) {
    seconds.push_back((record->time - kMorning) / 1s);
  }
  return seconds;
}

std::unique_ptr<BatchSource> select_from(std::vector<Entry> entries, const Selection& selection) {
  return select(std::make_unique<ListedSource>(std::move(entries)), selection);
}

std::vector<std::int64_t> picked(std::vector<Entry> entries, const Selection& selection) {
  return seconds_in(*select_from(std::move(entries), selection));
}

std::vector<Entry> ticks(int count) {
  std::vector<Entry> entries;
  entries.reserve(static_cast<std::size_t>(count));
  for (int second = 0; second < count; ++second) {
    entries.push_back(tick(second));
  }
  return entries;
}

TEST(Selection, EventsFilterAndChannelMustAllAgree) {
  const std::vector<Entry> entries{query(0, 5), tick(1), query(2, 500), query(3, 500, "audit")};
  EXPECT_THAT(picked(entries, {}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(picked(entries, {.events = "db.cpp:7"}), ElementsAre(0, 2, 3));
  EXPECT_THAT(picked(entries, {.events = "-@info"}), ElementsAre(1));
  EXPECT_THAT(picked(entries, {.filter = "rows > 100 && table == 'user*'"}), ElementsAre(2, 3));
  EXPECT_THAT(picked(entries, {.channel = "audit"}), ElementsAre(3));
  EXPECT_THAT(picked(entries, {"db.*", "rows > 100", "default"}), ElementsAre(2));
}

TEST(Selection, AFilterReachesEveryKindOfValue) {
  const EventType& type = intern(
      {.name = "rich",
       .level = Level::warn,
       .context = {{"tenant", Shape::text}, {"zone", Shape::unsigned_int, 1}},
       .fields = {
           {"name", Shape::text},
           {.key = "peer",
            .shape = Shape::structure,
            .members = {{"host", Shape::text}, {"port", Shape::unsigned_int, 2}}},
           {"http.status", Shape::signed_int, 2},
           {.key = "state", .shape = Shape::unsigned_int, .size = 1, .labels = {{"idle", 2}}},
           {.key = "mode", .shape = Shape::unsigned_int, .size = 1, .labels = {{"idle", 2}}},
           {"ratio", Shape::real, 4},
           {"path", Shape::text},
           {"wait", Shape::duration, 8},
           {"next", Shape::pointer, 8},
           {"data", Shape::bytes},
           {"zone", Shape::boolean, 1},
       }});
  Payload fields;
  fields.text("inner").text("db1").number<std::uint16_t>(5432).number<std::int16_t>(-1);
  fields.number<std::uint8_t>(2).number<std::uint8_t>(9).number(0.1F).number(kLengthNull);
  fields.number<std::int64_t>(2'000'000).number<std::uint64_t>(0).text("GET /").number('\7');
  const Entry entry{0, &type, fields, Payload().text("acme").number('\5'), "", 20ms};
  for (const char* filter :
       {"name == 'rich'",    "fields.name == 'inner'", "pid == 41 && tid == 43",
        "level >= warn",     "duration > 10ms",        "peer.port == 5432 && peer.host == 'db?'",
        "http.status == -1", "state == 'idle'",        "mode != 'idle'",
        "ratio == 0.1",      "path == null",           "wait == 2ms",
        "next == null",      "data == 'GET *'",        "tenant == 'acme'",
        "zone == true",      "context.zone == 5",      "!fields.tenant",
        "!context.ratio",    "!peer.nothing",          "wait < duration"}) {
    EXPECT_THAT(picked({entry}, {.filter = filter}), ElementsAre(0)) << filter;
  }
}

TEST(Selection, MessageIsTheTextOfALogRecord) {
  const EventType& type = intern({.name = "log.warn",
                                  .kind = Kind::log,
                                  .syntax = Syntax::braces,
                                  .format = "retry {}",
                                  .fields = {{"0", Shape::signed_int, 4}}});
  const auto source =
      select_from({{0, &type, Payload().number(1)}, tick(1), {2, &type, Payload().number(2)}},
                  {.filter = "message == 'ret* 2'"});
  EXPECT_THAT(seconds_in(*source), ElementsAre(2));
  EXPECT_THAT(source->warnings(), IsEmpty());
}

TEST(Selection, ATimeRangeIncludesBothEnds) {
  const auto between = [](const char* since, const char* until) {
    return picked(ticks(10), {.since = parse_moment(since), .until = parse_moment(until)});
  };
  EXPECT_THAT(between("2s", "4s"), ElementsAre(2, 3, 4));
  EXPECT_THAT(between("-2s", "-0"), ElementsAre(7, 8, 9));
  EXPECT_THAT(between("2026-12-25T09:30:05Z", "09:30:06Z"), ElementsAre(5, 6));
  EXPECT_THAT(between("8s", "100000d"), ElementsAre(8, 9));
  EXPECT_THAT(between("8s", "-8s"), IsEmpty());
  EXPECT_THROW(between("4s", "2s"), UsageError);
  EXPECT_THAT(picked({}, {.since = parse_moment("-2s"), .last = 3}), IsEmpty());
}

TEST(Selection, ATimeRangeSeeksAndStopsEarly) {
  const auto reads_for = [](const std::string& filter) {
    auto inner = std::make_unique<ListedSource>(ticks(100));
    ListedSource& listed = *inner;
    listed.can_skip = true;
    const auto source =
        select(std::move(inner),
               {.filter = filter, .since = parse_moment("50s"), .until = parse_moment("52s")});
    EXPECT_EQ(source->extent()->first, kMorning + 50s);
    EXPECT_THAT(seconds_in(*source), ElementsAre(50, 51, 52));
    EXPECT_EQ(source->next(), nullptr);
    EXPECT_THAT(source->damage(), ElementsAre("a torn packet"));
    return listed.reads;
  };
  EXPECT_EQ(reads_for(""), 4);
  EXPECT_EQ(reads_for("duration > 1s || true"), 54) << "durations need the begins before the range";
}

TEST(Selection, LastCountsWhatTheRestSelected) {
  EXPECT_THAT(picked(ticks(10), {.until = parse_moment("7s"), .last = 3}), ElementsAre(5, 6, 7));
  EXPECT_THAT(picked(ticks(2), {.last = UINT64_MAX}), ElementsAre(0, 1));
  EXPECT_THAT(picked(ticks(2), {.last = 0}), IsEmpty());
  EXPECT_THAT(picked({query(0, 1), query(1, 1), tick(2)}, {.events = "db.*", .last = 1}),
              ElementsAre(1));
}

TEST(Selection, LastOwnsItsRecords) {
  const auto source =
      select_from({query(0, 1), query(1, 2, "audit"), query(2, 3, "other")}, {.last = 2});
  const Record* record = source->next();
  ASSERT_NE(record, nullptr);
  EXPECT_EQ(record->origin->channel, "audit");
  EXPECT_THAT(record->fields, testing::ElementsAreArray(query(1, 2).fields.bytes));
}

TEST(Selection, LossesPassEventsAndFiltersUnlessSwitchedOffByName) {
  const std::vector<Entry> entries{query(0, 5), loss(1, 2), loss(2, 3, "audit")};
  EXPECT_THAT(picked(entries, {.events = "net.*", .filter = "rows > 9"}), ElementsAre(1, 2));
  EXPECT_THAT(picked(entries, {.events = "-*,db.*"}), ElementsAre(0, 1, 2));
  EXPECT_THAT(picked(entries, {.events = "-lookback.*"}), ElementsAre(0));
  EXPECT_THAT(picked(entries, {.events = "-lookback.*,lookback.lost"}), ElementsAre(1, 2));
  EXPECT_THAT(picked(entries, {.channel = "audit"}), ElementsAre(2));
}

TEST(Selection, ALossThatReachesIntoTheRangeIsShown) {
  EXPECT_THAT(picked({loss(0, 2), loss(1, 6), tick(4), tick(6)}, {.since = parse_moment("5s")}),
              ElementsAre(1, 6));
}

TEST(Selection, LastShowsTheLossesAmongItsRecordsWithoutCountingThem) {
  const std::vector<Entry> entries{loss(0, 1), loss(1, 6), tick(2), loss(3, 4),
                                   tick(4),    loss(5, 6), tick(6), loss(7, 8)};
  EXPECT_THAT(picked(entries, {.last = 2}), ElementsAre(1, 4, 5, 6, 7));
  EXPECT_THAT(picked(entries, {.last = 4}), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

TEST(Selection, AMisspellingIsReportedAfterReading) {
  const auto warnings_for = [](const Selection& selection) {
    const auto source = select_from({query(0, 5), tick(1)}, selection);
    seconds_in(*source);
    return source->warnings();
  };
  EXPECT_THAT(warnings_for({"db.*,-gone", "rows > 1000", "default"}), IsEmpty());
  EXPECT_THAT(warnings_for({.filter = "row > 1"}), ElementsAre(HasSubstr("nearest is 'rows'")));
  EXPECT_THAT(warnings_for({.events = "net.*,db.qeury"}),
              ElementsAre("no record matches 'db.qeury': the nearest name is 'db.query'"));
  EXPECT_THAT(warnings_for({.events = "db.*", .channel = "audti"}),
              ElementsAre(HasSubstr("the records are in 'default'")));
  EXPECT_THAT(warnings_for({.events = "db.*", .since = parse_moment("1h")}), IsEmpty());
}

TEST(Selection, AMalformedSelectionIsRefusedBeforeReading) {
  EXPECT_THROW(Matcher({.events = "db.[a"}), UsageError);
  EXPECT_THROW(Matcher({.filter = "rows >"}), UsageError);
}

// Central Europe, spelled out so that no zone files are needed.
class Moments : public testing::Test {
 protected:
  void SetUp() override {
    if (const char* zone = std::getenv("TZ")) {
      saved_zone_ = zone;
    }
    setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  }
  void TearDown() override { saved_zone_ ? setenv("TZ", saved_zone_->c_str(), 1) : unsetenv("TZ"); }

  static Time at(std::string_view text, Source::Extent extent = {kMorning, kMorning + 1min}) {
    return resolve(parse_moment(text), extent);
  }

 private:
  std::optional<std::string> saved_zone_;
};

TEST_F(Moments, AreReadAsPeopleTypeThem) {
  for (const char* text :
       {"2026-12-25T09:30:00Z", "2026-12-25t09:30z", " 2026-12-25 09:30:00 UTC ",
        "2026-12-25T10:30:00", "2026-12-25  10:30", "2026/12/25 10:30", "2026-12-25T15:00+05:30",
        "2026-12-25 04:30:00 -0500", "2026-12-25T11:30+02", "10:30", "10:30:00.000", "9:30Z", "0",
        "+0s", "-1MIN", "- 60 s"}) {
    EXPECT_EQ(at(text), kMorning) << text;
  }
  EXPECT_EQ(at("10:30:00.123456789"), kMorning + 123456789ns);
  EXPECT_EQ(at("2026-12-25T09:30:00,5Z"), kMorning + 500ms);
  EXPECT_EQ(at("1.5s"), kMorning + 1500ms);
  EXPECT_EQ(at("2026-12-25"), kMorning - 10h - 30min);
  EXPECT_EQ(at("2026-7-1 12:00"), at("2026-07-01T10:00Z"));
  EXPECT_EQ(at("2028-02-29") + 24h, at("2028-03-01"));
}

TEST_F(Moments, WordsCountFromNowByTheLocalCalendar) {
  const auto said = [](std::string_view text, Time now) {
    return Time(parse_moment(text, now).offset);
  };
  const Time now = at("2026-12-25 00:30");
  for (const char* text :
       {"yesterday 14:05", "Yesterday at 14:05", " 14:05  yesterday ", "yesterday 14:05:00.0",
        "today 13:05Z", "10h25min ago", "625 minutes AGO"})
    EXPECT_EQ(said(text, now), at("2026-12-24 14:05")) << text;
  EXPECT_EQ(said("now", now), now);
  EXPECT_EQ(said("today", now), at("2026-12-25"));
  // That day had 23 hours.
  EXPECT_EQ(said("yesterday", at("2026-03-30 00:30")), at("2026-03-29"));
  EXPECT_THROW(said("yesterday 02:30", at("2026-03-30 00:30")), UsageError);
}

TEST_F(Moments, ATimeOfDayFollowsTheTracePastMidnight) {
  const Source::Extent night{at("2026-12-25 23:50"), at("2026-12-26 00:10")};
  EXPECT_EQ(at("23:55", night), at("2026-12-25 23:55"));
  EXPECT_EQ(at("23:00", night), at("2026-12-25 23:00"));
  EXPECT_EQ(at("00:05", night), at("2026-12-26 00:05"));
  EXPECT_EQ(at("01:00", night), at("2026-12-26 01:00"));
}

TEST_F(Moments, ATimeOfDayShownTwiceIsTheOneInTheTrace) {
  const Time second_time = at("2026-10-25T02:30+01:00");
  EXPECT_EQ(at("02:30", {second_time - 1min, second_time + 1min}), second_time);
  EXPECT_EQ(at("02:30", {second_time - 61min, second_time - 59min}), second_time - 1h);
  EXPECT_THROW(at("02:30", {at("2026-03-29"), at("2026-03-29 04:00")}), UsageError);
}

TEST_F(Moments, AnythingElseIsRefusedWithTheCause) {
  for (const auto& [text, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"2026-02-31", "has no day 31"},
           {"2026-25-12", "no month 25"},
           {"01/02/2026", "ambiguous"},
           {"01.02.2026", "ambiguous"},
           {"25:00", "hours go up to 23"},
           {"09:60", "minutes go up to 59"},
           {"9:30pm", "24-hour"},
           {"2026-12-25 09:30 CET", "not a zone"},
           {"9999-01-01", "year"},
           {"2026-03-29 02:30", "skipped"},
           {"2026-10-25 02:30", "twice"},
           {"5", "units"},
           {"-5m", "units"},
           {"2026-12-25T", "write a date"},
           {"2026-12", "write a date"},
           {"09:30:00.", "write a date"},
           {"tomorrow", "write a date"},
           {"yesterday noonish", "write a date"},
           {"today 2pm", "write a date"},
           {"today 2:05 pm", "24-hour clock"},
           {"10 ago", "units"},
           {"ago", "units"},
           {"", "write a date"}}) {
    try {
      parse_moment(text);
      ADD_FAILURE() << text;
    } catch (const UsageError& error) {
      EXPECT_THAT(error.what(), HasSubstr(cause)) << text;
    }
  }
}

}  // namespace
}  // namespace lookback::stream
