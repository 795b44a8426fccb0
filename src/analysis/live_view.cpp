#include "analysis/live_view.hpp"

#include <algorithm>

#include "analysis/verdict.hpp"
#include "base/durations.hpp"
#include "state/functions.hpp"

namespace lookback::analysis {
namespace {

using model::Role;

// These stand for a part of some other span.
bool is_listed(const EventType& span) {
  return model::role_of(span) == Role::none || model::role_of(span) == Role::call;
}

}  // namespace

Duration LiveSpan::slowest() const {
  Duration longest{};
  for (const auto& point : trend) longest = point ? std::max(longest, point->max) : longest;
  return longest;
}

LiveView::LiveView(const stream::Selection& selection, Time since)
    : matcher_(selection), since_(since), first_(since) {}

void LiveView::on_interval(const state::Interval& interval) {
  const Record& record = *interval.record;
  if (interval.of == state::Interval::Of::open_span ||
      !stream::TimeRange{first_}.is_reached_by(record))
    return;
  if (const auto wait = record.duration ? model::wait_begin_of(record) : std::nullopt) {
    add_wait(record, std::min(base::plus(*record.duration, wait->unrecorded),
                              base::between(since_, record.time)));
  } else if (const auto sample = model::sample_of(record)) {
    if (record.stack == nullptr || !sample->is_in_nanoseconds()) return;
    const std::string_view function = record.stack->frame->function;
    const std::string_view own = state::own_function(record.stack);
    Duration& time = functions_[{function, own != function ? own : ""}];
    time = base::plus(time, Duration(sample->period & INT64_MAX));
  } else if ((is_listed(*record.type) || record.type->kind == Kind::lost) &&
             matcher_.matches(record)) {
    collector_.take(interval);
  }
}

void LiveView::take_present_wait(const Record& begin, Time now) {
  if (LiveWait* const wait = add_wait(begin, base::between(std::max(begin.time, since_), now)))
    ++wait->threads_now;
}

LiveWait* LiveView::add_wait(const Record& wait, Duration time) {
  const std::optional<model::WaitBegin> begin = model::wait_begin_of(wait);
  if (!begin) return nullptr;
  std::string_view span;
  for (const stream::OpenSpan& open : tracker_.spans().path_of(model::thread_key(wait))) {
    if (is_listed(*open.type) || model::role_of(*open.type) == Role::resume)
      span = model::span_name_of(*open.type);
  }
  const std::string what = awaited_text(state::awaited_in(*begin));
  const std::string_view function = state::own_function(wait.stack);
  LiveWait& total =
      waits_.try_emplace({what, function, span}, LiveWait{what, function, span}).first->second;
  total.time = base::plus(total.time, std::max(time, Duration{}));
  total.is_asleep = total.is_asleep && !wait.duration && !model::is_lock(begin->kind);
  return &total;
}

void LiveView::update_spans(const Stats& stats, Time now) {
  for (auto& [name, span] : spans_) span = {.trend = std::move(span.trend)};
  tracker_.spans().for_each([&](const stream::OpenSpan& open) {
    Record begin = open.begin();
    begin.duration = base::between(open.from, now);
    const std::uint64_t thread = model::thread_key(begin);
    if (!is_listed(*open.type) || ended_.contains(model::process_of(thread)) ||
        tracker_.spans().losses().first_doubt(thread, open.type->pairing, open.from) ||
        !matcher_.matches(begin))
      return;
    LiveSpan& span = spans_[open.type->name];
    ++span.open;
    span.longest_open = std::max(span.longest_open, *begin.duration);
  });
  for (const auto& [key, name] : stats.names) {
    if (key.second == Kind::end && name.all.count != 0) spans_.try_emplace(key.first);
  }
  for (auto& [name, span] : spans_) {
    const auto found = stats.names.find({name, Kind::end});
    const bool has_any = found != stats.names.end() && found->second.all.count != 0;
    std::optional<LiveSpan::Point>& point = span.trend.emplace_back();
    if (has_any)
      point = {found->second.all.durations.per_mille(990), found->second.all.durations.max()};
    if (span.trend.size() > kTrendLength) span.trend.pop_front();
  }
  std::erase_if(spans_, [](const auto& each) {
    return each.second.open == 0 && std::ranges::none_of(each.second.trend, [](const auto& point) {
             return point.has_value();
           });
  });
}

LiveFigures LiveView::end_interval(Time now) {
  LiveFigures figures;
  figures.stats = std::exchange(collector_, StatsCollector({})).finish();
  figures.stats.cover({since_, now});
  starts_.push_back(std::exchange(since_, now));
  if (starts_.size() > kTrendLength) starts_.pop_front();
  figures.trend_since = starts_.front();
  update_spans(figures.stats, now);
  figures.spans = spans_;
  for (auto& [key, wait] : std::exchange(waits_, {})) figures.waits.push_back(std::move(wait));
  std::ranges::stable_sort(figures.waits, std::greater(), [](const LiveWait& wait) {
    return std::tuple(!wait.span.empty(), !wait.is_asleep, wait.time);
  });
  for (const auto& [key, time] : std::exchange(functions_, {}))
    figures.functions.push_back({key.first, key.second, time});
  std::ranges::stable_sort(figures.functions, std::greater(), &HotFunction::time);
  return figures;
}

}  // namespace lookback::analysis
