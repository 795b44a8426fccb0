#include "stream/trace.hpp"

#include <algorithm>

namespace lookback::stream {
namespace {

class Within final : public Stage {
 public:
  Within(std::unique_ptr<Source> source, TimeRange range)
      : Stage(std::move(source)), range_(range) {
    if (range.since != Time::min()) input().skip_to(range.since);
  }

  Batch next_batch() override {
    while (!is_cut_) {
      Batch batch = input().next_batch();
      if (batch.empty()) break;
      is_cut_ = batch.back().time > range_.until;
      while (!batch.empty() && batch.back().time > range_.until)
        batch = batch.first(batch.size() - 1);
      if (!batch.empty() && batch.front().time < range_.since) {
        const auto is_early = [this](const Record& record) {
          return !range_.is_reached_by(record);
        };
        batch = {batch.begin(), std::remove_if(batch.begin(), batch.end(), is_early)};
      }
      if (!batch.empty()) return batch;
    }
    return {};
  }

  [[nodiscard]] Fates fates() const override {
    Fates all = input().fates();
    for (auto& [process, fate] : all) {
      const bool runs_on = fate.alive_until > range_.until;
      if (runs_on || is_cut_) fate = as_of(runs_on ? range_.until : fate.alive_until, fate);
    }
    if (is_cut_) all[0].alive_until = range_.until;
    return all;
  }

  void skip_to(Time time) override { input().skip_to(std::max(time, range_.since)); }

 private:
  TimeRange range_;
  bool is_cut_ = false;  // the source goes on past the range
};

}  // namespace

std::unique_ptr<BatchSource> within(std::unique_ptr<Source> source, TimeRange range) {
  if (range.since == Time::min() && range.until == Time::max())
    return in_batches(std::move(source));
  return std::make_unique<Within>(std::move(source), range);
}

}  // namespace lookback::stream
