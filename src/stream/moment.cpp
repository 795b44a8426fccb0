#include "stream/moment.hpp"

#include <algorithm>
#include <ctime>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "base/durations.hpp"
#include "filter/quantity.hpp"
#include "filter/text.hpp"

namespace lookback::stream {
namespace {

namespace chrono = std::chrono;

// Times are signed 64-bit nanoseconds, which end in 2262.
constexpr int kFirstYear = 1678;
constexpr int kLastYear = 2261;

chrono::seconds local_zone_at(chrono::sys_seconds time) {
  tzset();
  const std::time_t seconds = time.time_since_epoch().count();
  std::tm parts{};
  localtime_r(&seconds, &parts);
  return chrono::seconds(parts.tm_gmtoff);
}

// When a clock in `zone` shows this. The local one may do so never or twice, around a change.
std::vector<Time> times_showing(chrono::sys_days day, Duration time_of_day,
                                std::optional<chrono::seconds> zone) {
  const auto whole = chrono::floor<chrono::seconds>(time_of_day);
  const chrono::sys_seconds shown = day + whole;
  std::vector<Time> times;
  for (const chrono::days around : {chrono::days(-1), chrono::days(1)}) {
    const chrono::seconds east = zone ? *zone : local_zone_at(shown + around);
    const chrono::sys_seconds utc = shown - east;
    if ((zone || local_zone_at(utc) == east) && utc > chrono::ceil<chrono::seconds>(Time::min()) &&
        utc < chrono::floor<chrono::seconds>(Time::max())) {
      times.push_back(utc + (time_of_day - whole));
    }
  }
  times.erase(std::unique(times.begin(), times.end()), times.end());
  return times;
}

chrono::sys_days day_of(Time time, std::optional<chrono::seconds> zone) {
  const auto seconds = chrono::floor<chrono::seconds>(time);
  return chrono::floor<chrono::days>(seconds + zone.value_or(local_zone_at(seconds)));
}

class MomentParser {
 public:
  MomentParser(std::string_view text, Time now)
      : text_(filter::trim(text)), rest_(text_), now_(now) {}

  Moment parse() {
    if (const std::optional<Moment> spoken = parse_words()) return *spoken;
    const bool from_last = filter::take(rest_, '-');
    const bool has_sign = from_last || filter::take(rest_, '+');
    if (const std::optional<std::uint64_t> ns = filter::parse_duration_ns(rest_)) {
      const Duration offset(static_cast<Duration::rep>(*ns));
      return from_last ? Moment{Moment::Anchor::last_record, -offset}
                       : Moment{Moment::Anchor::first_record, offset};
    }
    std::string_view after_digits = rest_;
    const std::size_t digits = filter::take_while(after_digits, filter::is_digit).size();
    if (digits > 0 && !has_sign) {
      if (after_digits.starts_with(':')) {
        return parse_time_of_day();
      }
      if (digits == 4 && (after_digits.starts_with('-') || after_digits.starts_with('/'))) {
        return parse_date_and_time();
      }
      if (after_digits.starts_with('/') || after_digits.starts_with('-') ||
          std::count(text_.begin(), text_.end(), '.') > 1) {
        fail("the order of day and month is ambiguous; write YYYY-MM-DD");
      }
    }
    if (digits > 0 && (after_digits.empty() || filter::parse_size(rest_))) {
      fail("a duration needs one of the units ns, us, ms, s, min, h or d");
    }
    fail_with_examples();
  }

 private:
  [[noreturn]] void fail(std::string_view cause) const {
    throw UsageError(fmt::format("'{}' is not a time: {}", text_, cause));
  }

  [[noreturn]] void fail_with_examples() const {
    fail(
        "write a date and time (2026-12-25T09:30:00Z), a time of day (09:30:00), "
        "a duration after the first record (2s) or one before the last (-2s), "
        "or such as 'yesterday 14:05' or '10min ago'");
  }

  void expect(bool well_formed) const {
    if (!well_formed) {
      fail_with_examples();
    }
  }

  int take_number(std::size_t fewest_digits, std::size_t most_digits) {
    int value = 0;
    std::size_t digits = 0;
    for (; digits < most_digits && !rest_.empty() && filter::is_digit(rest_.front()); ++digits) {
      value = value * 10 + (rest_.front() - '0');
      rest_.remove_prefix(1);
    }
    expect(digits >= fewest_digits);
    return value;
  }

  int take_up_to(int most, std::string_view what, std::size_t fewest_digits = 2) {
    const int value = take_number(fewest_digits, 2);
    if (value > most) {
      fail(fmt::format("{} go up to {}", what, most));
    }
    return value;
  }

  chrono::sys_days take_date() {
    const int year = take_number(4, 4);
    const char separator = rest_.front();
    rest_.remove_prefix(1);
    const auto month = static_cast<unsigned>(take_number(1, 2));
    expect(filter::take(rest_, separator));
    const auto day = static_cast<unsigned>(take_number(1, 2));
    if (year < kFirstYear || year > kLastYear) {
      fail(fmt::format("the year must be from {} to {}", kFirstYear, kLastYear));
    }
    const chrono::year_month_day date{chrono::year(year), chrono::month(month), chrono::day(day)};
    if (!date.month().ok()) {
      fail(fmt::format("there is no month {}; write YYYY-MM-DD", month));
    }
    if (!date.ok()) {
      fail(fmt::format("month {} of {} has no day {}", month, year, day));
    }
    return date;
  }

  Duration take_time_of_day() {
    Duration time = chrono::hours(take_up_to(23, "hours", 1));
    expect(filter::take(rest_, ':'));
    time += chrono::minutes(take_up_to(59, "minutes"));
    if (!filter::take(rest_, ':')) {
      return time;
    }
    time += chrono::seconds(take_up_to(59, "seconds"));
    if (filter::take(rest_, '.') || filter::take(rest_, ',')) {
      const std::string_view digits = filter::take_while(rest_, filter::is_digit);
      expect(!digits.empty());
      Duration place = chrono::seconds(1);
      for (const char digit : digits) {
        place /= 10;
        time += place * (digit - '0');
      }
    }
    return time;
  }

  // A zone is the last thing in the text.
  std::optional<chrono::seconds> take_zone() {
    rest_ = filter::trim(rest_);
    if (rest_.empty()) {
      return std::nullopt;
    }
    if (filter::is_one_of(rest_, "z utc gmt")) {
      return chrono::seconds(0);
    }
    const bool west = filter::take(rest_, '-');
    if (!west && !filter::take(rest_, '+')) {
      fail(
          fmt::format("'{}' is not a zone; use the 24-hour clock, then Z, an offset such as "
                      "+01:00, or nothing for local time",
                      rest_));
    }
    chrono::seconds east = chrono::hours(take_up_to(23, "the hours of an offset"));
    if (filter::take(rest_, ':') || !rest_.empty()) {
      east += chrono::minutes(take_up_to(59, "the minutes of an offset"));
    }
    expect(rest_.empty());
    return west ? -east : east;
  }

  Moment parse_time_of_day() {
    const Duration time_of_day = take_time_of_day();
    return {Moment::Anchor::midnight, time_of_day, take_zone()};
  }

  Moment parse_date_and_time() {
    const chrono::sys_days day = take_date();
    const bool has_time =
        filter::take(rest_, 'T') || filter::take(rest_, 't') ||
        (!filter::take_while(rest_, filter::is_space).empty() && filter::is_digit(rest_.front()));
    const Duration time_of_day = has_time ? take_time_of_day() : Duration{};
    return only_time_showing(day, time_of_day, take_zone());
  }

  // Takes a word from the start of the rest, or else from its end.
  bool take_word(std::string_view spellings) {
    std::string_view after = rest_;
    const std::string_view first = filter::take_while(after, filter::is_letter);
    const auto letters = static_cast<std::size_t>(
        std::find_if_not(rest_.rbegin(), rest_.rend(), filter::is_letter) - rest_.rbegin());
    if (filter::is_one_of(first, spellings)) {
      rest_ = filter::trim(after);
    } else if (filter::is_one_of(rest_.substr(rest_.size() - letters), spellings)) {
      rest_ = filter::trim(rest_.substr(0, rest_.size() - letters));
    } else {
      return false;
    }
    return true;
  }

  std::optional<Moment> parse_words() {
    if (filter::is_one_of(rest_, "now")) return Moment::at(now_);
    if (take_word("ago")) {
      const std::optional<std::uint64_t> ns = filter::parse_duration_ns(rest_);
      if (!ns) fail("'ago' follows a number with one of the units ns, us, ms, s, min, h or d");
      return Moment::at(base::plus(now_, -Duration(static_cast<Duration::rep>(*ns))));
    }
    const bool is_today = take_word("today");
    if (!is_today && !take_word("yesterday")) return std::nullopt;
    take_word("at");
    const Duration time_of_day = rest_.empty() ? Duration{} : take_time_of_day();
    const std::optional<chrono::seconds> zone = take_zone();
    return only_time_showing(day_of(now_, zone) - chrono::days(is_today ? 0 : 1), time_of_day,
                             zone);
  }

  [[nodiscard]] Moment only_time_showing(chrono::sys_days day, Duration time_of_day,
                                         std::optional<chrono::seconds> zone) const {
    const std::vector<Time> times = times_showing(day, time_of_day, zone);
    if (times.size() != 1) {
      fail(fmt::format("the local clock {} as it changed; add Z or an offset such as +01:00",
                       times.empty() ? "skipped it" : "showed it twice"));
    }
    return Moment::at(times.front());
  }

  std::string_view text_;
  std::string_view rest_;
  Time now_;
};

// On the day the trace begins; or on the next, if the trace reaches that and is nearer to it there.
Time resolve_time_of_day(const Moment& moment, const Source::Extent& extent) {
  const chrono::sys_days first_day = day_of(extent.first, moment.zone);
  std::vector<Time> times = times_showing(first_day, moment.offset, moment.zone);
  if (day_of(extent.last, moment.zone) > first_day) {
    const auto later = times_showing(first_day + chrono::days(1), moment.offset, moment.zone);
    times.insert(times.end(), later.begin(), later.end());
  }
  if (times.empty()) {
    throw UsageError(
        "the local clock skipped that time on the day of the trace: "
        "add Z or an offset such as +01:00");
  }
  const auto distance = [&](Time time) {
    if (time < extent.first) {
      return base::between(time, extent.first);
    }
    return time > extent.last ? base::between(extent.last, time) : Duration{};
  };
  return *std::min_element(times.begin(), times.end(),
                           [&](Time a, Time b) { return distance(a) < distance(b); });
}

}  // namespace

Moment parse_moment(std::string_view text, Time now) { return MomentParser(text, now).parse(); }

Time resolve(const Moment& moment, const Source::Extent& extent) {
  switch (moment.anchor) {
    case Moment::Anchor::first_record:
      return base::plus(extent.first, moment.offset);
    case Moment::Anchor::last_record:
      return base::plus(extent.last, moment.offset);
    case Moment::Anchor::midnight:
      return resolve_time_of_day(moment, extent);
    case Moment::Anchor::epoch:
      break;
  }
  return Time(moment.offset);
}

}  // namespace lookback::stream
