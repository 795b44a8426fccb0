#include "analysis/span_scope.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/units.hpp"
#include "model/keys.hpp"
#include "state/critical_path.hpp"
#include "state/intervals.hpp"

namespace lookback::analysis {
namespace {

bool has_begin(const state::Interval& interval) {
  return interval.of == state::Interval::Of::span || interval.of == state::Interval::Of::open_span;
}

}  // namespace

SpanScope::SpanScope(const stream::Trace& trace, std::string name, const std::string& filter,
                     Time until)
    : name_(std::move(name)), trace_(trace), until_(until) {
  if (filter.empty()) return;
  std::vector<bool>& picked = picked_.emplace();
  stream::Matcher matcher({.filter = filter});
  const auto judge = [&](const state::Interval& span) {
    if (!has_begin(span) || span.record->type->name != name_ || !matcher.matches(*span.record))
      return;
    picked.resize(std::max(picked.size(), span.ordinal + 1));
    picked[span.ordinal] = true;
  };
  state::read_intervals(trace, {.until = stream::Moment::at(until)}, judge,
                        {.needs_stacks = false});
  warnings_ = matcher.warnings();
}

bool SpanScope::picks(const EventType& type, std::uint64_t ordinal) const {
  return picked_ ? is_picked(ordinal) : type.name == name_;
}

bool SpanScope::is_picked(std::uint64_t ordinal) const {
  return !picked_ || (ordinal < picked_->size() && (*picked_)[ordinal]);
}

void SpanScope::on_begin(const Record& begin, std::uint64_t ordinal) {
  if (begin.type->name == name_) ++seen_;
  if (!picks(*begin.type, ordinal)) return;
  ++picked_count_;
  if (begin.type->pairing == Pairing::id && !work_) find_work();
}

void SpanScope::find_work() {
  state::Past past(stream::Periods({{Time::min(), Time::max()}}));
  past.read(*trace_.read({.range = {.until = until_}, .needs_stacks = false}));
  std::unordered_map<std::uint64_t, std::vector<stream::Period>> work;
  bool has_guessed = false;
  for (const state::Request& request : past.requests()) {
    if (request.name != name_ || !is_picked(request.ordinal)) continue;
    for (const state::Turn* const turn : past.turns_of(request)) {
      if (turn->is_sound) work[turn->thread->key].push_back(turn->period.within(request.period));
    }
    for (const state::Leg& leg :
         critical_path(past, request, request.period, {.least = Duration::max()})) {
      if (leg.is == state::Leg::Is::work) work[leg.thread->key].push_back(leg.period);
      if (leg.is == state::Leg::Is::unknown && leg.via != state::Via::resume &&
          !request.beginner->has_evidence) {
        work[request.beginner->key].push_back(leg.period);
        has_guessed = true;
      }
    }
  }
  auto& by_thread = work_.emplace();
  for (auto& [thread, periods] : work) by_thread.emplace(thread, std::move(periods));
  if (has_guessed) {
    warnings_.emplace_back(
        "nothing tells which thread worked on some of these spans, so the one that began each is "
        "counted: use LOOKBACK_RESUME or 'lookback run'");
  }
  if (past.is_cut()) {
    warnings_.push_back(
        fmt::format("only the first {} spans and waits were followed from thread to thread: select "
                    "a shorter time with --until",
                    base::count_text(state::Past::kMaxItems)));
  }
}

bool SpanScope::covers(const Record& record, const state::Tracker& tracker) const {
  const std::uint64_t thread = model::thread_key(record);
  const auto is_wanted = [this](const stream::OpenSpan& span) {
    return picks(*span.type, span.ordinal);
  };
  if (std::ranges::any_of(tracker.spans().path_of(thread), is_wanted)) return true;
  if (!work_) return false;
  const auto work = work_->find(thread);
  const stream::Period* const period =
      work != work_->end() ? work->second.next_from(record.time) : nullptr;
  // After a loss, the span may have ended.
  return period != nullptr && period->from <= record.time &&
         tracker.spans().losses().reach(thread, Pairing::id) <= period->from;
}

}  // namespace lookback::analysis
