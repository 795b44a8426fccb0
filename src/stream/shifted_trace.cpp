#include "stream/shifted_trace.hpp"

#include <algorithm>
#include <deque>

#include "base/durations.hpp"
#include "model/builtin.hpp"
#include "stream/merge.hpp"

namespace lookback::stream {
namespace {

// The two ends of time stand for "always".
Time shifted(Time time, Duration offset) {
  return time == Time::min() || time == Time::max() ? time : base::plus(time, offset);
}

class Shifted final : public Stage {
 public:
  Shifted(std::unique_ptr<Source> source, Duration offset)
      : Stage(std::move(source)), offset_(offset) {}

  Batch next_batch() override {
    losses_.clear();
    const Batch batch = input().next_batch();
    for (Record& record : batch) {
      record.time = shifted(record.time, offset_);
      if (record.type->kind != Kind::lost) continue;
      Loss loss = loss_of(record);
      loss.until = shifted(loss.until, offset_);
      const Record& moved = losses_.emplace_back(record.origin, record.time, loss).record();
      record.type = moved.type;
      record.fields = moved.fields;
    }
    return batch;
  }

  [[nodiscard]] Fates fates() const override {
    Fates all = input().fates();
    for (auto& [process, fate] : all) {
      if (fate.alive_until) fate.alive_until = shifted(*fate.alive_until, offset_);
    }
    return all;
  }

  std::optional<Extent> extent() override {
    const std::optional<Extent> whole = input().extent();
    if (!whole) return whole;
    return Extent{shifted(whole->first, offset_), shifted(whole->last, offset_)};
  }

  void skip_to(Time time) override { input().skip_to(shifted(time, -offset_)); }
  void narrow_to(const Interest& /*interest*/) override {}

 private:
  Duration offset_;
  std::deque<model::LossRecord> losses_;  // of the latest batch
};

}  // namespace

std::unique_ptr<BatchSource> ShiftedTrace::read(const Part& part) const {
  if (std::ranges::all_of(offsets_, [](Duration each) { return each == Duration{}; }))
    return trace_.read(part);
  std::vector<std::unique_ptr<Source>> sources;
  for (std::uint32_t number = 0; number < source_count(); ++number) {
    if (part.source.value_or(number) != number) continue;
    const Duration offset = offset_of(number);
    const TimeRange range{shifted(part.range.since, -offset), shifted(part.range.until, -offset)};
    std::vector<Period> periods = part.interest.periods.list();
    for (Period& period : periods)
      period = {shifted(period.from, -offset), shifted(period.until, -offset)};
    sources.push_back(std::make_unique<Shifted>(
        trace_.read({range, number, part.needs_stacks, {part.interest.events, Periods(periods)}}),
        offset));
  }
  return merge(std::move(sources));
}

}  // namespace lookback::stream
