#include "stream/selection.hpp"

#include <algorithm>
#include <deque>
#include <variant>

#include "stream/selection_last.hpp"
#include "stream/spans.hpp"

namespace lookback::stream {
namespace {

class Selected final : public Stage {
 public:
  Selected(std::unique_ptr<Source> source, const Selection& selection, TimeRange range, Spans spans)
      : Stage(std::move(source)),
        matcher_(selection),
        pairs_(selection.pairs),
        range_(range),
        spans_(spans),
        picks_all_(selection.events.empty() && selection.filter.empty() &&
                   selection.channel.empty() && selection.pairs.empty() && !selection.since) {
    if (selection.last) last_.emplace(*selection.last);
    if (selection.since) skip_to(range.since);
    input().narrow_to(interest_of(selection, {}));
  }

  Batch next_batch() override {
    if (!last_) return next_picked();
    for (Batch batch; !is_read_ && !(batch = next_picked()).empty();) {
      for (const Record& record : batch) last_->add(record, {});
    }
    is_read_ = true;
    const auto* const kept = last_->take();
    if (kept == nullptr) return {};
    picked_.assign(1, kept->record.view());
    return picked_;
  }

  std::optional<Extent> extent() override {
    const std::optional<Extent> whole = input().extent();
    if (!whole) return std::nullopt;
    const Extent cut{std::max(whole->first, range_.since), std::min(whole->last, range_.until)};
    return cut.first <= cut.last ? std::optional(cut) : std::nullopt;
  }

  // A span that ends in the range may begin long before it, and has no duration without that.
  void skip_to(Time time) override {
    if (!matcher_.judges_spans()) input().skip_to(std::max(time, range_.since));
  }

  void narrow_to(const Interest& /*interest*/) override {}

  [[nodiscard]] std::vector<std::string> warnings() const override {
    std::vector<std::string> sentences = matcher_.warnings();
    append(sentences, pairs_.warnings());
    append(sentences, warnings_about(range_));
    append(sentences, input().warnings());
    return sentences;
  }

 private:
  Batch next_picked() {
    if (range_.since > range_.until) return {};
    if (picks_all_) return input().next_batch();
    picked_.clear();
    begins_.clear();
    for (Batch batch; picked_.empty() && !(batch = input().next_batch()).empty();) {
      for (const Record& record : batch) {
        pairs_.observe(record);
        if (!range_.is_reached_by(record)) {
          matcher_.pass_over(record);
        } else if (matcher_.matches(record)) {
          const std::optional<Record>& begin = matcher_.left_out_begin();
          if (spans_ == Spans::whole && begin)
            picked_.push_back(begins_.emplace_back(*begin).view());
          picked_.push_back(record);
        }
      }
    }
    return picked_;
  }

  StreamMatcher matcher_;
  PairReview pairs_;
  TimeRange range_;
  Spans spans_;
  bool picks_all_;
  std::optional<Last<std::monostate>> last_;
  bool is_read_ = false;
  std::vector<Record> picked_;
  std::deque<model::KeptRecord> begins_;
};

// Whether a reading that has all records from `since` on gives what a whole one would.
bool has_the_last(BatchSource& selected, std::uint64_t count, Time since, Index index) {
  while (const Record* record = selected.next()) {
    if (record->type->kind == Kind::lost) continue;
    const bool lacks_begin =
        index == Index::times && record->type->kind == Kind::end && !record->duration.has_value();
    if (record->time < since || lacks_begin) return false;
    --count;
  }
  return count == 0 && selected.warnings().empty() && selected.damage().empty();
}

// Tries ever longer times before the end. Together they cost little more than the last one.
Part part_with_last(const Trace& trace, const Selection& selection, TimeRange range) {
  const Index index = trace.index();
  if (!selection.last || index == Index::none ||
      (index == Index::times && Matcher(selection).uses_duration()))
    return {};
  const Source::Extent extent = trace.extent().value_or(Source::Extent{});
  const Period whole = Period{extent.first, extent.last}.within({range.since, range.until});
  constexpr int kGrowth = 8;
  for (Duration window = std::chrono::microseconds(1); window < whole.length() / kGrowth;
       window *= kGrowth) {
    const Time since = whole.until - window;
    Part part{.needs_stacks = false, .interest = {.periods = Periods({{since, Time::max()}})}};
    if (index == Index::times) part.range.since = since;
    if (has_the_last(*select(pair_spans(trace.read(part)), selection), *selection.last, since,
                     index))
      return part;
  }
  return {};
}

}  // namespace

bool StreamMatcher::matches_with_begin(const Record& record) {
  left_out_begin_.reset();
  const OpenSpan* const span = spans_.take(record);
  if (span == nullptr) return matcher_.matches(record);
  if (record.type->kind == Kind::begin) return matches_at_any_length(record);
  if (!matcher_.matches(spans_.whole(*span, record))) return false;
  if (!matches_at_any_length(span->begin())) left_out_begin_ = span->begin();
  return true;
}

bool StreamMatcher::matches_at_any_length(Record begin) {
  const auto matches_at = [&](std::optional<Duration> length) {
    begin.duration = length;
    return matcher_.matches(begin);
  };
  return matches_at(std::nullopt) && matches_at(Duration{}) && matches_at(Duration::max());
}

Selection parse_selection(const lookback::Selection& selection) {
  Selection parsed{selection.events, selection.filter, selection.channel};
  if (!selection.since.empty()) parsed.since = parse_moment(selection.since);
  if (!selection.until.empty()) parsed.until = parse_moment(selection.until);
  parsed.last = selection.last;
  parsed.pairs = parse_pairs(selection.pair);
  [[maybe_unused]] const Matcher checked(parsed);
  return parsed;
}

TimeRange range_of(const Selection& selection,
                   const std::function<std::optional<Source::Extent>()>& extent) {
  const std::optional<Moment>& since = selection.since;
  const std::optional<Moment>& until = selection.until;
  // A time of day is left out: 23:59 comes before 00:01 in a trace that passes midnight.
  if (since && until && since->anchor == until->anchor &&
      since->anchor != Moment::Anchor::midnight && since->offset > until->offset) {
    throw UsageError("--since is later than --until, so nothing can be selected: exchange them");
  }
  std::optional<Source::Extent> whole;
  const auto time_of = [&](const std::optional<Moment>& moment, Time otherwise) {
    if (!moment) return otherwise;
    if (moment->anchor == Moment::Anchor::epoch) return Time(moment->offset);
    if (!whole) whole = extent();
    return whole ? resolve(*moment, *whole) : otherwise;
  };
  return {time_of(since, Time::min()), time_of(until, Time::max())};
}

Interest interest_of(const Selection& selection, TimeRange range) {
  // A channel that no record has is reported, which takes seeing them all.
  return {selection.channel.empty() ? selection.events : "",
          Periods({{std::min(range.since, range.until), range.until}})};
}

std::vector<std::string> warnings_about(const TimeRange& range) {
  if (range.since <= range.until) return {};
  return {"in this trace --since is later than --until: nothing is selected"};
}

std::unique_ptr<BatchSource> select(std::unique_ptr<Source> source, const Selection& selection,
                                    Spans spans) {
  const TimeRange range = range_of(selection, [&source] { return source->extent(); });
  return std::make_unique<Selected>(within(std::move(source), {.until = range.until}), selection,
                                    range, spans);
}

std::unique_ptr<BatchSource> select(const Trace& trace, Selection selection, Spans spans,
                                    bool needs_stacks) {
  const TimeRange range = range_of(selection, [&trace] { return trace.extent(); });
  if (range.since > range.until) return select(pair_spans(trace.read({})), selection, spans);
  if (selection.since) selection.since = Moment::at(range.since);
  if (selection.until) selection.until = Moment::at(range.until);
  Part part = part_with_last(trace, selection, range);
  part.needs_stacks = needs_stacks;
  return select(pair_spans(trace.read(part)), selection, spans);
}

}  // namespace lookback::stream
