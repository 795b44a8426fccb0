#include "output/report/detail.hpp"

#include <algorithm>

#include "model/keys.hpp"

namespace lookback::output::report {
namespace {

constexpr std::size_t kMaxSlices = std::size_t{1} << 18;
constexpr std::size_t kMaxSeries = std::size_t{1} << 20;
constexpr std::uint64_t kMaxSteps = 2000;  // about one for each pixel

}  // namespace

std::size_t Detail::window_from(Time time) const {
  const auto found = std::ranges::lower_bound(windows, time, {}, &Window::last);
  return static_cast<std::size_t>(found - windows.begin());
}

void Census::take(const Record& record) {
  const std::uint64_t cost = cost_of(record);
  cost_ += cost;
  // A loss may begin long before the first record.
  const bool is_loss = record.type->kind == Kind::lost;
  first_ = std::min(first_, is_loss ? std::max(record.time, loss_of(record).until) : record.time);
  last_ = std::max(last_, record.time);
  if (series_.size() < kMaxSeries) {
    series_.insert(record.type->kind == Kind::counter
                       ? model::thread_key(model::process_key(record), ~record.type->index)
                       : model::thread_key(record));
  }
  // A span without an end comes out of order.
  if (record.type->kind == Kind::begin || is_loss) return;

  const Time time = slices_.empty() ? record.time : std::max(record.time, slices_.back().time.last);
  if (slices_.empty() || slices_.back().cost >= slice_cost_) {
    if (slices_.size() == kMaxSlices) halve();
    slices_.push_back({{time, time}});
  }
  slices_.back().time.last = time;
  slices_.back().cost += cost;
}

void Census::halve() {
  for (std::size_t index = 0; index < slices_.size() / 2; ++index) {
    const Slice first = slices_[2 * index];
    const Slice second = slices_[2 * index + 1];
    slices_[index] = {{first.time.first, second.time.last}, first.cost + second.cost};
  }
  slices_.resize(slices_.size() / 2);
  slice_cost_ *= 2;
}

std::vector<bool> Census::choose(std::uint64_t room, const std::vector<Window>& wanted) const {
  std::vector<bool> chosen(slices_.size());
  const std::uint64_t kept_for_the_end = room / 8;
  for (const Window& window : wanted) {
    const auto is_before = [&](const Slice& slice) { return slice.time.last < window.first; };
    auto first = static_cast<std::size_t>(std::ranges::partition_point(slices_, is_before) -
                                          slices_.begin());
    // One more on each side, so that the window has no gap at its edges.
    if (first > 0) --first;
    // No one span may take the room of all those after it.
    const std::uint64_t most = (room - kept_for_the_end) / 2;
    std::uint64_t cost = 0;
    std::size_t end = first;
    for (bool is_past = false; end < slices_.size() && !is_past && cost <= most; ++end) {
      if (!chosen[end]) cost += slices_[end].cost;
      is_past = slices_[end].time.first > window.last;
    }
    if (cost > most) continue;
    room -= cost;
    for (std::size_t index = first; index < end; ++index) chosen[index] = true;
  }
  for (std::size_t index = slices_.size(); index-- > 0;) {
    if (chosen[index]) continue;
    if (slices_[index].cost > room) break;
    room -= slices_[index].cost;
    chosen[index] = true;
  }
  return chosen;
}

Detail Census::plan(std::uint64_t limit, const std::vector<Window>& wanted) const {
  Detail detail{.limit = limit, .is_complete = cost_ <= limit};
  if (detail.is_complete) return detail;

  // The other half is for the summaries, and for what Items keeps outside the windows.
  const std::vector<bool> chosen = choose(limit / 2, wanted);
  for (std::size_t index = 0; index < slices_.size(); ++index) {
    if (!chosen[index]) continue;
    if (index == 0 || !chosen[index - 1]) detail.windows.push_back(slices_[index].time);
    detail.windows.back().last = slices_[index].time.last;
  }
  // A counter keeps three values of each step.
  const std::uint64_t steps = std::clamp<std::uint64_t>(limit / 12 / series_.size(), 1, kMaxSteps);
  const std::uint64_t length = distance(std::min(first_, last_), last_);
  detail.step = Duration(std::min<std::uint64_t>(length / steps, INT64_MAX - 1) + 1);
  return detail;
}

}  // namespace lookback::output::report
