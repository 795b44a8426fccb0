#include "stream/losses.hpp"

#include <algorithm>

#include "model/keys.hpp"

namespace lookback::stream {
namespace {

constexpr std::size_t kMaxWriters = std::size_t{1} << 16;
constexpr std::size_t kMaxGaps = 1024;  // of one writer
// In place of a tid: the losses of all threads of the process together.
constexpr std::uint32_t kEveryThread = UINT32_MAX;

}  // namespace

void Losses::note(const Record& lost) {
  const Source::Extent gap{lost.time, std::max(lost.time, loss_of(lost).until)};
  const std::uint32_t process = model::process_key(lost);
  if (gaps_.size() >= kMaxWriters && !gaps_.contains(model::thread_key(lost))) {
    return add(model::thread_key(model::source_key(process), 0), gap);
  }
  add(model::thread_key(lost), gap);
  add(model::thread_key(process, kEveryThread), gap);
}

void Losses::add(std::uint64_t writer, Source::Extent gap) {
  Gaps& gaps = gaps_[writer];
  if (gaps.size() == kMaxGaps) {
    gaps.front().last = gaps[kMaxGaps / 2].last;
    gaps.erase(gaps.begin() + 1, gaps.begin() + kMaxGaps / 2 + 1);
  }
  if (gaps.empty() || gap.first > gaps.back().last) return gaps.push_back(gap);
  gaps.back().last = std::max(gaps.back().last, gap.last);
}

template <typename Visit>
void Losses::for_each_writer(std::uint64_t thread, Pairing pairing, Visit visit) const {
  if (gaps_.empty()) return;
  const std::uint32_t process = model::process_of(thread);
  const std::uint32_t tid =
      pairing == Pairing::id ? kEveryThread : static_cast<std::uint32_t>(thread);
  // Another tool's trace may not even say which process lost records.
  for (const std::uint64_t writer : {model::thread_key(process, tid), model::thread_key(process, 0),
                                     model::thread_key(model::source_key(process), 0)}) {
    if (const auto found = gaps_.find(writer); found != gaps_.end()) visit(found->second);
  }
}

Time Losses::reach(std::uint64_t thread, Pairing pairing) const {
  Time time = Time::min();
  for_each_writer(thread, pairing,
                  [&time](const Gaps& gaps) { time = std::max(time, gaps.back().last); });
  return time;
}

std::optional<Time> Losses::first_doubt(std::uint64_t thread, Pairing pairing, Time time) const {
  std::optional<Time> first;
  for_each_writer(thread, pairing, [&](const Gaps& gaps) {
    const auto gap = std::ranges::upper_bound(gaps, time, {}, &Source::Extent::last);
    if (gap == gaps.end()) return;
    first = std::min(first.value_or(Time::max()), std::max(gap->first, time));
  });
  return first;
}

}  // namespace lookback::stream
