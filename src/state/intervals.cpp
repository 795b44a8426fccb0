#include "state/intervals.hpp"

#include <algorithm>
#include <thread>

#include "state/kinship.hpp"
#include "state/tracker.hpp"
#include "stream/selection_last.hpp"

namespace lookback::state {
namespace {

class Selector final : public Observer {
 public:
  Selector(const stream::Selection& selection, stream::TimeRange range, const Visit& visit,
           const IntervalOptions& options, const stream::Periods& whole)
      : whole_(whole),
        matcher_(selection),
        pairs_(selection.pairs),
        range_(range),
        visit_(visit),
        options_(options),
        picks_any_name_(selection.events.empty() && selection.filter.empty() &&
                        selection.channel.empty()) {
    if (selection.last) last_.emplace(*selection.last);
    passes_all_ = picks_any_name_ && !selection.since && !selection.last &&
                  selection.pairs.empty() && !options.tap && !options.begins && !options.scheduling;
  }

  void on_begin(const Record& begin, std::uint64_t ordinal) override {
    const Kin* const kin =
        options_.kinship ? &kinship_.on_begin(begin, ordinal, tracker_.spans()) : nullptr;
    if (options_.tap_begin) options_.tap_begin(begin, kin);
    if (options_.begins)
      judge({Interval::Of::instant, &begin, begin.time, begin.time, false, ordinal});
  }

  void on_interval(const Interval& interval) override {
    if (is_early_) [[unlikely]]
      return;
    if (options_.kinship) [[unlikely]]
      return add_kin(interval);
    passes_all_ ? visit_(interval) : select(interval);
  }

  [[gnu::noinline]] void add_kin(Interval interval) {
    interval.kin = kinship_.on_interval(interval, tracker_.spans());
    passes_all_ ? visit_(interval) : select(interval);
  }

  stream::Remarks read(stream::BatchSource& source) {
    const stream::Period share = options_.share;
    stream::Batch batch;
    const auto take_until = [&](Time until) {
      while (!batch.empty() || !(batch = source.next_batch()).empty()) {
        const auto end = std::ranges::upper_bound(batch, until, {}, &Record::time);
        for (const Record& record : stream::Batch(batch.begin(), end)) tracker_.take(record);
        batch = {end, batch.end()};
        if (!batch.empty()) return;
      }
    };
    if (share.from != Time::min()) {
      is_early_ = true;
      take_until(share.from - Duration(1));
      is_early_ = false;
    }
    if (share.until == Time::max()) {
      for (const Record& record : batch) tracker_.take(record);
      return tracker_.read(source);
    }
    take_until(share.until);
    stream::Remarks remarks = source.remarks();
    stream::append(remarks.warnings, tracker_.spans().warnings());
    return remarks;
  }

  [[gnu::noinline]] void select(const Interval& interval) {
    if (options_.tap && !interval.is_from_outline && !whole_.is_always() &&
        !whole_.holds(interval.until)) {
      Interval marked = interval;
      marked.is_from_outline = true;
      return select(marked);
    }
    if (options_.tap) options_.tap(interval);
    if (interval.of == Interval::Of::span) pairs_.observe(*interval.record);
    if (interval.of == Interval::Of::scheduling) [[unlikely]] {
      Interval cut = interval;
      cut.from = std::max(interval.from, range_.since);
      return judge(cut);
    }
    if (options_.begins && interval.of == Interval::Of::open_span) return;
    if (!options_.scheduling || model::role_of(*interval.record) != model::Role::sched)
      judge(interval);
  }

  std::vector<std::string> finish() {
    while (const auto* const kept = last_ ? last_->take() : nullptr) {
      const Record record = kept->record.view();
      Interval interval = kept->note.first;
      interval.record = &record;
      if (interval.kin != nullptr) interval.kin = &kept->note.second;
      visit_(interval);
    }
    std::vector<std::string> warnings = matcher_.warnings();
    stream::append(warnings, pairs_.warnings());
    stream::append(warnings, stream::warnings_about(range_));
    return warnings;
  }

 private:
  void judge(const Interval& interval) {
    const Record& record = *interval.record;
    if (!range_.is_reached_by(record) || (!picks_any_name_ && !matcher_.matches(record))) return;
    if (!last_) return visit_(interval);
    // The states that are open at the end come last, and would crowd out everything else.
    const bool is_counted = interval.of != Interval::Of::scheduling;
    last_->add(record, {interval, interval.kin != nullptr ? *interval.kin : Kin{}},
               is_counted ? std::nullopt : std::optional(interval.until));
  }

  const stream::Periods& whole_;  // the time of which every record is read
  stream::Matcher matcher_;
  stream::PairReview pairs_;
  stream::TimeRange range_;
  const Visit& visit_;
  const IntervalOptions& options_;
  bool picks_any_name_;
  bool passes_all_ = false;
  bool is_early_ = false;  // the reading has not reached its share
  std::optional<stream::Last<std::pair<Interval, Kin>>> last_;
  Kinship kinship_;
  Tracker tracker_{*this, options_.scheduling ? Tracker::Detail::threads : Tracker::Detail::spans};
};

}  // namespace

stream::TimeRange range_in(const stream::Trace& trace, const stream::Selection& selection) {
  return stream::range_of(selection, [&trace] { return trace.extent(); });
}

stream::TimeRange range_with_last(const stream::Trace& trace, const stream::Selection& selection) {
  stream::TimeRange range = range_in(trace, selection);
  if (!selection.last) return range;
  range.since = Time::max();
  const auto records =
      stream::select(trace, selection, stream::Spans::as_picked, /*needs_stacks=*/false);
  while (const Record* record = records->next()) {
    if (record->type->kind != Kind::lost) range.since = std::min(range.since, record->time);
  }
  return range;
}

std::vector<stream::Period> shares_of(const stream::Trace& trace,
                                      const stream::Selection& selection) {
  const stream::TimeRange range = range_in(trace, selection);
  const std::optional<stream::Sampling> sampling =
      selection.last ? std::nullopt : trace.sample("", range.until);
  // There are as many records between one of these and the next as between any others.
  std::vector<Time> marks;
  for (const stream::Period& period :
       sampling ? sampling->periods : std::vector<stream::Period>()) {
    if (period.from > range.since && period.from < range.until) marks.push_back(period.from);
  }
  std::ranges::sort(marks);
  const std::size_t count =
      std::min<std::size_t>(std::thread::hardware_concurrency(), marks.size() / 3);
  std::vector<stream::Period> shares{stream::kAlways};
  for (std::size_t at = 1; at < count; ++at) {
    const std::size_t mark = at * marks.size() / count;
    const Time cut = marks[mark - 1] + base::between(marks[mark - 1], marks[mark]) / 2;
    if (cut < shares.back().from) continue;
    shares.back().until = cut;
    shares.push_back({cut + Duration(1), Time::max()});
  }
  return shares;
}

stream::Remarks read_intervals(const stream::Trace& trace, const stream::Selection& selection,
                               const Visit& visit, const IntervalOptions& options) {
  const stream::TimeRange range = range_in(trace, selection);
  stream::Interest interest = options.interest.value_or(stream::interest_of(selection, range));
  std::optional<stream::Sampling> earlier;
  if (options.tap && !options.interest) {
    if (selection.since) earlier = trace.sample("", range.since);
    interest = {};
    if (earlier) {
      earlier->periods.push_back({range.since, range.until});
      interest.periods = stream::Periods(earlier->periods);
    }
  }
  interest.periods = interest.periods.within(stream::Periods({options.share}));
  Selector selector(selection, range, visit, options, interest.periods);
  stream::Remarks remarks = selector.read(*trace.read({.range = {.until = range.until},
                                                       .needs_stacks = options.needs_stacks,
                                                       .interest = interest}));
  stream::append(remarks.warnings, selector.finish());
  if (earlier && !earlier->is_whole) {
    remarks.warnings.emplace_back(
        "only a sample of the records before --since was read. Typical spans are estimated from "
        "it, and counts leave out the rest");
  }
  return remarks;
}

}  // namespace lookback::state
