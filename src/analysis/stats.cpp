#include "analysis/stats.hpp"

#include <algorithm>
#include <cmath>

#include <lookback/value.hpp>

#include "analysis/group_key.hpp"
#include "base/bytes.hpp"
#include "base/durations.hpp"
#include "base/task.hpp"
#include "base/units.hpp"
#include "model/keys.hpp"
#include "model/views.hpp"
#include "state/intervals.hpp"
#include "stream/merge.hpp"

#include <fmt/format.h>
#include <deque>

namespace lookback::analysis {
namespace {

// It holds every 64-bit integer exactly.
long double widened(const Number& number) {
  return std::visit([](auto value) { return static_cast<long double>(value); }, number);
}

[[gnu::noinline]] void widen(Range& range, const Number& least, const Number& most) {
  if (range.count == 0 || widened(least) < widened(range.min)) range.min = least;
  if (range.count == 0 || widened(most) > widened(range.max)) range.max = most;
}

template <class Type>
void add_to_range(Range& range, Type number) {
  range.last = number;
  if constexpr (std::is_floating_point_v<Type>) {
    if (std::isnan(number)) return;
    range.sum_of_reals += number;
  } else {
    range.sum_of_integers += number;
  }
  const Type* const least = std::get_if<Type>(&range.min);
  const Type* const most = std::get_if<Type>(&range.max);
  if (range.count == 0 || least == nullptr || most == nullptr || number < *least || number > *most)
    widen(range, number, number);
  ++range.count;
}

[[gnu::noinline]] void add_value(Range& range, const Value& value) {
  if (value.shape() == Shape::real) return add_to_range(range, value.as_real());
  if (value.shape() == Shape::signed_int || value.shape() == Shape::duration)
    return add_to_range(range, value.as_signed());
  add_to_range(range, value.as_unsigned());
}

void add_later(Figures& figures, const Figures& later) {
  Range& range = figures.values;
  if (later.values.count != 0) widen(range, later.values.min, later.values.max);
  if (later.count != 0) range.last = later.values.last;
  range.count += later.values.count;
  range.sum_of_integers += later.values.sum_of_integers;
  range.sum_of_reals += later.values.sum_of_reals;
  figures.count += later.count;
  figures.without_begin += later.without_begin;
  figures.without_end += later.without_end;
  figures.is_evidence = figures.is_evidence || later.is_evidence;
  figures.durations.add(later.durations);
  figures.sources |= later.sources;
}

[[gnu::always_inline]] inline void add_to_figures(Figures& figures, const Record& record) {
  const Kind kind = record.type->kind;
  if (record.source != nullptr) figures.sources[record.source->number] = true;
  if (kind == Kind::begin) {
    ++figures.without_end;
  } else if (kind == Kind::end && !record.duration) {
    ++figures.without_begin;
  } else {
    ++figures.count;
    if (record.duration) figures.durations.add(*record.duration);
    if (kind == Kind::counter && !record.type->fields.empty()) {
      add_value(figures.values, *fields_of(record).begin());
    }
  }
}

// Among equals, the earlier is kept.
bool is_slower(const model::KeptRecord& a, const model::KeptRecord& b) {
  return a.duration() != b.duration() ? a.duration() > b.duration() : a.time() < b.time();
}

}  // namespace

std::optional<double> Stats::per_second(const Figures& figures) const {
  Duration covered{};
  Time until = Time::min();
  for (const auto& [number, own] : sources) {
    if ((figures.sources.any() && !figures.sources[number]) || own.last <= until) continue;
    covered = base::plus(covered, base::between(std::max(own.first, until), own.last));
    until = own.last;
  }
  if ((figures.is_evidence || is_of_extent) && extent)
    covered = base::between(extent->first, extent->last);
  if (covered == Duration{}) return std::nullopt;
  return static_cast<double>(figures.count) / std::chrono::duration<double>(covered).count();
}

std::uint64_t Stats::lost() const {
  std::uint64_t all = 0;
  for (const auto& [cause, count] : losses) all += count;
  return all;
}

StatsCollector::StatsCollector(const StatsOptions& options)
    : slowest_(options.slowest), extents_(model::kMaxSources, {Time::max(), Time::min()}) {
  if (!options.by.empty()) key_.emplace(options.by);
}

void StatsCollector::take(const state::Interval& interval) {
  const Record& record = *interval.record;
  if (record.type->kind == Kind::lost) [[unlikely]] {
    const Loss loss = loss_of(record);
    stats_.losses[std::string(loss.cause)] += loss.count;
    return;
  }
  if (interval.is_kept) [[unlikely]] {
    return take_kept(record);
  }
  stats_.records += record.duration ? 2U : 1U;
  // Evidence has a ring of its own, which reaches much further back than the program's.
  const bool is_evidence =
      model::role_of(record) != model::Role::none && model::is_from_profile_library(record);
  auto& [first, last] = is_evidence ? evidence_extent_ : extents_[model::number_of(record.source)];
  if (!interval.has_kept_begin || record.duration) [[likely]] {
    first = std::min(first, interval.has_kept_begin ? record.time : model::start_of(record));
    last = std::max(last, record.time);
  }
  NameStats& name = name_for(*record.type);
  name.all.is_evidence = is_evidence;
  add_to_figures(name.all, record);
  if (record.duration && slowest_ != 0 &&
      (name.slowest.size() < slowest_ || *record.duration > name.slowest.front().duration()))
    consider_slowest(name.slowest, record);
  if (!key_ || !key_->read(record, value_)) return;
  Figures& group = group_of(name);
  group.is_evidence = is_evidence;
  add_to_figures(group, record);
}

// They were picked for being slow, so they would distort counts and percentiles.
void StatsCollector::take_kept(const Record& record) {
  if (!record.duration || model::role_of(record) == model::Role::wait) return;
  NameStats& name = name_for(*record.type);
  ++name.kept;
  if (slowest_ != 0) consider_slowest(name.slowest, record);
}

bool StatsCollector::add(const StatsCollector& later) {
  stats_.records += later.stats_.records;
  for (const auto& [cause, count] : later.stats_.losses) stats_.losses[cause] += count;
  const auto join = [](Source::Extent& extent, const Source::Extent& other) {
    extent = {std::min(extent.first, other.first), std::max(extent.last, other.last)};
  };
  for (std::size_t number = 0; number < extents_.size(); ++number)
    join(extents_[number], later.extents_[number]);
  join(evidence_extent_, later.evidence_extent_);
  for (const auto& [key, other] : later.stats_.names) {
    NameStats& name = stats_.names[key];
    if (name.other_groups || other.other_groups) return false;
    name.is_wait |= other.is_wait;
    name.kept += other.kept;
    add_later(name.all, other.all);
    for (const auto& [value, figures] : other.groups) {
      const auto [group, is_new] = name.groups.try_emplace(value);
      group_count_ += is_new ? 1 : 0;
      add_later(group->second, figures);
    }
    std::vector<model::KeptRecord> slowest = other.slowest;
    std::ranges::sort(slowest, is_slower);
    for (const model::KeptRecord& span : slowest) consider_slowest(name.slowest, span.view());
  }
  return group_count_ < kMaxGroups;
}

Stats StatsCollector::finish() {
  for (std::uint32_t number = 0; number < extents_.size(); ++number) {
    if (extents_[number].first > extents_[number].last) continue;
    stats_.sources.emplace_back(number, extents_[number]);
    stream::widen(stats_.extent, extents_[number]);
  }
  if (evidence_extent_.first <= evidence_extent_.last)
    stream::widen(stats_.extent, evidence_extent_);
  std::ranges::sort(stats_.sources, {}, [](const auto& source) { return source.second.first; });
  for (auto& [key, name] : stats_.names) std::ranges::sort(name.slowest, is_slower);
  return std::move(stats_);
}

NameStats& StatsCollector::add_type(const EventType& type) {
  if (type.index >= by_type_.size()) by_type_.resize(std::size_t{type.index} + 1);
  NameStats& name = stats_.names[{type.name, type.kind == Kind::begin ? Kind::end : type.kind}];
  name.is_wait |= model::role_of(type) == model::Role::wait;
  return *(by_type_[type.index] = &name);
}

Figures& StatsCollector::group_of(NameStats& name) {
  if (const auto found = name.groups.find(value_); found != name.groups.end()) {
    return found->second;
  }
  if (group_count_ == kMaxGroups) {
    return name.other_groups ? *name.other_groups : name.other_groups.emplace();
  }
  ++group_count_;
  return name.groups[value_];
}

// `heap` has the least slow in front.
void StatsCollector::consider_slowest(std::vector<model::KeptRecord>& heap,
                                      const Record& span) const {
  if (heap.size() < slowest_) {
    heap.emplace_back(span);
  } else if (span.duration > heap.front().duration()) {
    std::ranges::pop_heap(heap, is_slower);
    heap.back().assign(span);
  } else {
    return;
  }
  std::ranges::push_heap(heap, is_slower);
}

namespace {

std::vector<std::string> caveats_of_groups(const Stats& stats, const std::string& key) {
  const auto any_name = [&stats](auto test) {
    return std::ranges::any_of(stats.names,
                               [&test](const auto& name) { return test(name.second); });
  };
  if (stats.records != 0 && !any_name([](const NameStats& name) { return !name.groups.empty(); })) {
    return {fmt::format("--by: no record has a field or a context named '{}'", key)};
  }
  if (!any_name([](const NameStats& name) { return name.other_groups.has_value(); })) return {};
  return {
      fmt::format("--by: '{}' makes more than {} groups, so later values are counted together. "
                  "--events or --filter leaves room for those that matter",
                  key, base::count_text(kMaxGroups))};
}

}  // namespace

Stats collect_stats(const stream::Trace& trace, const stream::Selection& selection,
                    const StatsOptions& options, stream::Remarks& remarks) {
  const auto collect = [&](StatsCollector& collector, stream::Period share) {
    return state::read_intervals(
        trace, selection, [&collector](const state::Interval& each) { collector.take(each); },
        {.needs_stacks = false, .share = share});
  };
  const std::vector<stream::Period> shares = state::shares_of(trace, selection);
  std::deque<StatsCollector> collectors;
  std::vector<base::Task<stream::Remarks>> others;
  StatsCollector first(options);
  for (const stream::Period& share : std::span(shares).subspan(1)) {
    StatsCollector& collector = collectors.emplace_back(options);
    others.emplace_back([&collect, &collector, share] { return collect(collector, share); });
  }
  remarks = collect(first, shares.front());
  if (others.empty()) return first.finish();
  bool is_whole = remarks.warnings.empty() && remarks.damage.empty();
  for (std::size_t at = 0; at < others.size(); ++at) {
    remarks = others[at].get();
    is_whole =
        is_whole && remarks.warnings.empty() && remarks.damage.empty() && first.add(collectors[at]);
  }
  if (is_whole) return first.finish();
  // What is amiss is rare, and can be told only from a reading of the whole.
  StatsCollector again(options);
  remarks = collect(again, stream::kAlways);
  return again.finish();
}

std::vector<std::string> caveats_of(const Stats& stats, const std::string& key) {
  std::vector<std::string> notes =
      key.empty() ? std::vector<std::string>{} : caveats_of_groups(stats, key);
  std::uint64_t kept = 0;
  for (const auto& [title, name] : stats.names) kept += name.kept;
  if (stats.losses.contains(std::string(model::kThinnedCause))) {
    notes.push_back(fmt::format(
        "an archive has thinned some of this time. The spans that it kept are among the slowest, "
        "and that time is left out of the counts and percentiles: 'print --events {}' has them "
        "for each minute",
        model::kMinuteName));
    return notes;
  }
  if (kept == 0) return notes;
  notes.push_back(
      fmt::format("the process kept {} as outliers after its ring had overwritten them. They are "
                  "among the slowest, and are left out of the counts and percentiles",
                  base::count_text(kept, "span")));
  return notes;
}

}  // namespace lookback::analysis
