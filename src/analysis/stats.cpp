#include "analysis/stats.hpp"

#include <algorithm>
#include <cmath>

#include <lookback/value.hpp>

#include "analysis/group_key.hpp"
#include "model/bytes.hpp"

namespace lookback::analysis {
namespace {

// It holds every 64-bit integer exactly.
long double widened(const Number& number) {
  return std::visit([](auto value) { return static_cast<long double>(value); }, number);
}

void add_to_range(Range& range, const Value& value) {
  if (value.shape() == Shape::real) {
    range.last = value.as_real();
  } else if (value.shape() == Shape::signed_int || value.shape() == Shape::duration) {
    range.last = value.as_signed();
  } else {
    range.last = value.as_unsigned();
  }
  const long double wide = widened(range.last);
  if (std::isnan(wide)) return;
  if (range.count == 0 || wide < widened(range.min)) range.min = range.last;
  if (range.count == 0 || wide > widened(range.max)) range.max = range.last;
  range.sum += wide;
  ++range.count;
}

void add_to_figures(Figures& figures, const Record& record) {
  const Kind kind = record.type->kind;
  if (kind == Kind::begin) {
    ++figures.without_end;
  } else if (kind == Kind::end && !record.duration) {
    ++figures.without_begin;
  } else {
    ++figures.count;
    if (record.duration) figures.durations.add(*record.duration);
    if (kind == Kind::counter && !record.type->fields.empty()) {
      add_to_range(figures.values, *fields_of(record).begin());
    }
  }
}

// Among equals, the earlier is kept.
bool is_slower(const model::KeptRecord& a, const model::KeptRecord& b) {
  return a.duration() != b.duration() ? a.duration() > b.duration() : a.time() < b.time();
}

class StatsCollector {
 public:
  explicit StatsCollector(const StatsOptions& options) : slowest_(options.slowest) {
    if (!options.by.empty()) key_.emplace(options.by);
  }

  void take(const Record& record) {
    if (record.type->kind == Kind::lost) [[unlikely]] {
      const Loss loss = loss_of(record);
      stats_.losses[std::string(loss.cause)] += loss.count;
      return;
    }
    stats_.records += record.duration ? 2U : 1U;
    first_ = std::min(first_, model::start_of(record));
    last_ = std::max(last_, record.time);
    NameStats& name = stats_of(*record.type);
    add_to_figures(name.all, record);
    if (record.duration && slowest_ != 0) consider_slowest(name.slowest, record);
    if (key_ && key_->read(record, value_)) add_to_figures(group_of(name), record);
  }

  Stats finish() {
    if (stats_.records != 0) stats_.extent = Source::Extent{first_, last_};
    for (auto& [key, name] : stats_.names) std::ranges::sort(name.slowest, is_slower);
    return std::move(stats_);
  }

 private:
  NameStats& stats_of(const EventType& type) {
    if (type.index >= by_type_.size()) by_type_.resize(std::size_t{type.index} + 1);
    NameStats*& name = by_type_[type.index];
    if (name == nullptr) [[unlikely]] {
      name = &stats_.names[{type.name, type.kind == Kind::begin ? Kind::end : type.kind}];
    }
    return *name;
  }

  Figures& group_of(NameStats& name) {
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
  void consider_slowest(std::vector<model::KeptRecord>& heap, const Record& span) const {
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

  std::size_t slowest_;
  std::optional<GroupKey> key_;
  Stats stats_;
  Time first_ = Time::max();
  Time last_ = Time::min();
  std::vector<NameStats*> by_type_;
  std::size_t group_count_ = 0;
  std::string value_;
};

}  // namespace

Stats collect_stats(Source& source, const StatsOptions& options) {
  StatsCollector collector(options);
  while (const Record* record = source.next()) collector.take(*record);
  return collector.finish();
}

}  // namespace lookback::analysis
