#include "analysis/span_path.hpp"

#include <algorithm>

namespace lookback::analysis {
namespace {

// Time beyond these limits counts for the spans further out.
constexpr std::size_t kDeepestPath = 32;
constexpr std::size_t kMaxPaths = 4096;
// Only spans left by longjmp pile up so far.
constexpr std::size_t kMaxOpenSpans = 4096;

}  // namespace

void SpanPath::observe(const Record& edge) {
  current_ = nullptr;
  if (edge.type->kind == Kind::begin) {
    if (open_.size() < kMaxOpenSpans) open_.push_back({edge.type->name, edge.span});
    return;
  }
  // An end also closes the spans inside it.
  const auto begin = std::find_if(open_.rbegin(), open_.rend(), [&edge](const Open& open) {
    return open.number == edge.span && open.name == edge.type->name;
  });
  if (begin != open_.rend()) open_.erase(std::next(begin).base(), open_.end());
}

void SpanPath::restart() {
  open_.clear();
  is_lost_ = false;
  current_ = nullptr;
}

void SpanPath::lose_track() {
  restart();
  is_lost_ = true;
}

SpanPath::Account& SpanPath::account() {
  if (current_ != nullptr) return *current_;
  if (is_lost_ && open_.empty()) return lost_;
  Key key;
  for (const Open& open : open_) {
    if (key.size() == kDeepestPath) break;
    key.push_back(open.name);
  }
  while (accounts_.size() >= kMaxPaths && !key.empty() && !accounts_.contains(key)) key.pop_back();
  current_ = &accounts_[key];
  return *current_;
}

std::vector<std::string> SpanPath::names() const {
  std::vector<std::string> names;
  names.reserve(open_.size());
  for (const Open& open : open_) names.emplace_back(open.name);
  return names;
}

void SpanPath::summarise(Activity& activity) const {
  const auto add = [&activity](SpanPart part, const Account& account) {
    part.time = account.time;
    const Duration ran = std::min(account.sampled, part.time[State::unknown]);
    part.time[State::unknown] -= ran;
    part.time[State::running] += ran;
    if (ran > Duration{}) activity.running_is_estimated = true;
    for (const State state : kStates) activity.time[state] += part.time[state];
    if (part.time.sum() > Duration{}) activity.parts.push_back(std::move(part));
  };
  for (const auto& [key, account] : accounts_) add({.path = {key.begin(), key.end()}}, account);
  add({.path = {}, .is_lost = true}, lost_);
  std::ranges::stable_sort(activity.parts, std::greater(),
                           [](const SpanPart& part) { return part.time.sum(); });
}

}  // namespace lookback::analysis
