#include "otlp/reading.hpp"

#include <fmt/format.h>

#include "analysis/verdict.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"
#include "model/keys.hpp"

namespace lookback::otlp {

Reading::Reading(const stream::Selection& selection, stream::TimeRange range,
                 std::function<void(Seen&)> take)
    : matcher_(selection),
      names_events_(!selection.events.empty()),
      range_(range),
      take_(std::move(take)) {}

void Reading::finish(stream::Fates fates) {
  fates_ = fates;
  tracker_.finish(std::move(fates));
}

stream::Remarks Reading::read(stream::BatchSource& source) {
  while (const Record* record = source.next()) take(*record);
  stream::Remarks remarks = source.remarks();
  finish(remarks.fates);
  stream::append(remarks.warnings, warnings());
  return remarks;
}

std::vector<std::string> Reading::warnings() const {
  std::vector<std::string> all = matcher_.warnings();
  stream::append(all, tracker_.spans().warnings());
  stream::append(all, stream::warnings_about(range_));
  if (without_begin_ != 0) {
    all.push_back(fmt::format("left out {} whose begin is not in the source",
                              base::count_text(without_begin_, "span")));
  }
  if (idle_waits_ != 0)
    all.push_back(
        fmt::format("left out {} outside any span", base::count_text(idle_waits_, "wait")));
  return all;
}

void Reading::on_begin(const Record& begin, std::uint64_t ordinal) {
  trees_.on_begin(begin, ordinal, tracker_.spans());
}

std::string Reading::failure_of(const state::Interval& interval) const {
  if (interval.of != state::Interval::Of::open_span || interval.ends_in_loss) return "";
  const auto found = fates_.find(model::process_key(*interval.record));
  if (found == fates_.end()) return "";
  const stream::Fate& fate = found->second;
  if (fate.ending == stream::Ending::unknown || fate.ending == stream::Ending::running ||
      (fate.ending == stream::Ending::exited && fate.exit_status.value_or(0) == 0))
    return "";
  return fmt::format("still open when its process ended: {}", ending_text(fate));
}

void Reading::on_interval(const state::Interval& interval) {
  using Of = state::Interval::Of;
  const TreePlace place = trees_.on_interval(interval, tracker_.spans());
  Seen seen{interval,
            signal_of(interval),
            {place, interval.from, interval.until, failure_of(interval)},
            false};
  Record judged = *interval.record;
  // A wait outside every span is that of an idle thread, and a header sent there has no trace.
  const bool is_idle = model::role_of(judged) == model::Role::wait && place.parent == 0;
  const bool is_left_out = is_idle || (seen.signal == Signal::traces && !place.own);
  // They are matched if events are named, or a name that only they have would be called unknown.
  if (is_left_out && !names_events_) return;
  if (interval.of == Of::open_span) {
    // A span that will never end is longer than any limit.
    judged.time = interval.until;
    judged.duration =
        seen.facts.failure.empty() ? base::between(interval.from, interval.until) : Duration::max();
  }
  seen.is_selected =
      range_.is_reached_by(judged) && judged.time <= range_.until && matcher_.matches(judged);
  if (is_left_out) {
    idle_waits_ += is_idle && seen.is_selected ? 1 : 0;
    return;
  }
  if (interval.of == Of::span_end) {
    without_begin_ += seen.is_selected ? 1 : 0;
    return;
  }
  // A loss passes every filter, and so is no reason to send the tree that it falls in.
  if (judged.type->kind == Kind::lost) seen.facts.place = {};
  take_(seen);
}

// A filter that names `duration` is the user's own word on what is slow.
Verdicts::Verdicts(const stream::Selection& selection, std::size_t most)
    : unusual_(most, stream::Matcher(selection).uses_duration()
                         ? std::nullopt
                         : std::optional<Duration>(std::chrono::milliseconds(1))) {}

void Verdicts::take(const Seen& seen) {
  unusual_.observe(seen.interval);
  if (seen.is_selected) unusual_.consider(seen.interval);
}

void Verdicts::find(const std::function<const stream::Trace&()>& trace) {
  auto [questions, has_more] = unusual_.take();
  has_left_some_out_ = has_left_some_out_ || has_more;
  texts_.clear();
  if (questions.empty()) return;
  answer(questions, trace(), unusual_.recorded());
  for (const analysis::Explanation& explanation : questions)
    texts_[identity_of(explanation.span.record.view())] = verdict_of(explanation);
}

Verdicts::Identity Verdicts::identity_of(const Record& span) {
  return {model::thread_key(span), span.type, span.span,
          static_cast<std::uint64_t>(base::nanoseconds_of(span.time))};
}

std::string Verdicts::of(const Record& span) const {
  const auto found = texts_.find(identity_of(span));
  return found != texts_.end() ? found->second : "";
}

}  // namespace lookback::otlp
