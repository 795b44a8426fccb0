#include "otlp/tail.hpp"

#include <fmt/format.h>

#include "base/durations.hpp"
#include "base/units.hpp"
#include "state/intervals.hpp"

namespace lookback::otlp {
namespace {

constexpr std::size_t kMostHeldBytes = std::size_t{64} << 20;
constexpr std::size_t kMostReady = 200'000;
// Explaining reads the whole buffer, so it is done for many spans at once, and takes about a
// twentieth of the time. It must still come before the ring has overwritten them.
constexpr Duration kLeastBetweenVerdicts = std::chrono::milliseconds(200);
constexpr Duration kMostBetweenVerdicts = std::chrono::seconds(1);
constexpr std::size_t kMostVerdictsAtOnce = 100;

}  // namespace

TailSampler::TailSampler(reader::LiveProcess& process, const stream::Selection& selection,
                         const Settings& settings, const reader::OpenedTrace& history)
    : process_(process),
      range_(state::range_with_last(history, selection)),
      last_look_(base::plus(range_.until, std::chrono::milliseconds(50))),
      batches_(settings, From::live, history.hosts()),
      verdicts_(selection, kMostVerdictsAtOnce),
      reading_(selection, range_, [this](Seen& seen) { take(seen); }) {}

std::size_t TailSampler::step() {
  const std::size_t count = process_.read([this](const Record& record) { reading_.take(record); });
  if (ready_.size() >= kMostReady || std::chrono::steady_clock::now() >= due_) pass_on_ready();
  batches_.send_due();
  return count;
}

void TailSampler::take(Seen& seen) {
  verdicts_.take(seen);
  const Record& record = *seen.interval.record;
  const TreePlace place = seen.facts.place;
  const auto add_to = [&](std::vector<Item>& items) {
    if (seen.signal) items.push_back({*seen.signal, model::KeptRecord(record), seen.facts});
  };
  if (!place.own) return seen.is_selected ? add_to(ready_) : void();

  bool is_picked = seen.is_selected;
  if (place.outer) {
    Tree& outer = tree_of(place.outer.trace);
    is_picked = is_picked || outer.is_picked;
    if (!outer.is_picked) {
      outer.inner.push_back(place.own.trace);
      add_bytes(outer, sizeof(TraceId));
    }
  }
  Tree& tree = tree_of(place.own.trace);
  const bool is_over = !place.has_own_id && !reading_.trees().has_open_span(tree.id);
  if (is_picked) pick(tree.id);
  seen.facts.is_in_cut_tree = tree.is_cut;
  if (tree.is_picked) {
    add_to(ready_);
  } else if (!is_over) {
    add_to(tree.held);
    add_bytes(tree, 2 * sizeof(Item) + record.fields.size() + record.context.size());
  }
  if (is_over) forget(place.own.trace);
  make_room();
}

TailSampler::Tree& TailSampler::tree_of(const TraceId& id) {
  const auto [place, is_new] = by_id_.try_emplace(id);
  if (is_new) {
    place->second = trees_.insert(trees_.end(), {id});
    add_bytes(*place->second, 2 * sizeof(Tree));
  }
  trees_.splice(trees_.end(), trees_, place->second);
  return *place->second;
}

void TailSampler::forget(const TraceId& id) {
  const auto tree = by_id_.extract(id).mapped();
  bytes_ -= tree->bytes;
  trees_.erase(tree);
}

void TailSampler::add_bytes(Tree& tree, std::size_t bytes) {
  tree.bytes += bytes;
  bytes_ += bytes;
}

void TailSampler::pick(const TraceId& id) {
  for (std::vector<TraceId> left{id}; !left.empty();) {
    const auto found = by_id_.find(left.back());
    left.pop_back();
    if (found == by_id_.end() || std::exchange(found->second->is_picked, true)) continue;
    Tree& tree = *found->second;
    cut_trees_ += tree.is_cut ? 1 : 0;
    stream::append(ready_, std::exchange(tree.held, {}));
    stream::append(left, std::exchange(tree.inner, {}));
    bytes_ -= std::exchange(tree.bytes, 0);
    add_bytes(tree, 2 * sizeof(Tree));
  }
}

// A trace that has an open span keeps its place, so that it is still known to be picked or cut.
void TailSampler::make_room() {
  while (bytes_ > kMostHeldBytes) {
    Tree& oldest = tree_of(trees_.front().id);
    if (!reading_.trees().has_open_span(oldest.id)) {
      forget(oldest.id);
      continue;
    }
    oldest.is_cut = oldest.is_cut || !oldest.held.empty() || !oldest.inner.empty();
    oldest.held = std::vector<Item>();
    oldest.inner = std::vector<TraceId>();
    bytes_ -= std::exchange(oldest.bytes, 0);
  }
}

void TailSampler::pass_on_ready() {
  const auto start = std::chrono::steady_clock::now();
  std::unique_ptr<reader::OpenedTrace> history;
  verdicts_.find([&]() -> const stream::Trace& { return *(history = process_.history()); });
  for (Item& item : ready_) {
    const Record record = item.record.view();
    item.facts.verdict = verdicts_.of(record);
    batches_.add(item.signal, record, item.facts);
  }
  ready_.clear();
  const auto now = std::chrono::steady_clock::now();
  due_ =
      now + std::clamp<Duration>(20 * (now - start), kLeastBetweenVerdicts, kMostBetweenVerdicts);
}

Sent TailSampler::finish() {
  step();
  reading_.finish({{process_.pid(), process_.fate()}});
  pass_on_ready();
  stream::Remarks remarks{reading_.warnings(), process_.damage()};
  if (verdicts_.has_left_some_out()) {
    remarks.warnings.push_back(
        fmt::format("where over {} spans were slow at once, only the slowest have a verdict",
                    kMostVerdictsAtOnce));
  }
  if (cut_trees_ != 0) {
    remarks.warnings.push_back(
        fmt::format("the early part of {} was dropped, since at most {} is held. Put "
                    "LOOKBACK_TRACE around each "
                    "request, so that a long span is not the root of them all",
                    base::count_text(cut_trees_, "tree"), base::size_text(kMostHeldBytes)));
  }
  return {batches_.finish(), std::move(remarks)};
}

}  // namespace lookback::otlp
