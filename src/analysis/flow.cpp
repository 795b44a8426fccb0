#include "analysis/flow.hpp"

#include <algorithm>
#include <tuple>

#include <lookback/value.hpp>

#include "base/bytes.hpp"
#include "base/durations.hpp"
#include "base/units.hpp"
#include "model/branches.hpp"
#include "model/builtin.hpp"
#include "model/keys.hpp"
#include "state/intervals.hpp"

#include <fmt/format.h>

namespace lookback::analysis {

Flow::Flow(const stream::Trace& trace, const stream::Selection& selection)
    : matcher_(selection), range_(state::range_with_last(trace, selection)) {
  remarks_ = tracker_.read(*trace.read({.range = {.until = range_.until}}));
  stream::append(remarks_.warnings, matcher_.warnings());
}

CallCount& Flow::count_for(const EventType& type) {
  return spans_.try_emplace(type.name, CallCount{type.name}).first->second;
}

void Flow::on_begin(const Record& begin, std::uint64_t ordinal) {
  if (model::role_of(begin) != model::Role::call) return;
  const std::uint64_t thread = model::thread_key(begin);
  const stream::SpanPath path = tracker_.spans().path_of(thread);
  const auto caller = std::find_if(
      path.rbegin() + 1, path.rend(),
      [](const stream::OpenSpan& span) { return model::role_of(*span.type) == model::Role::call; });
  open_[ordinal] = {caller != path.rend() ? &count_for(*caller->type) : nullptr,
                    sums_[{thread, nullptr}], sums_[{thread, &count_for(*begin.type)}]};
}

void Flow::on_interval(const state::Interval& interval) {
  const Record& record = *interval.record;
  const bool is_selected = range_.is_reached_by(record) && matcher_.matches(record);
  const model::Role role = model::role_of(record);
  if (role == model::Role::call && interval.of != state::Interval::Of::span_end)
    take_call(interval, is_selected);
  if (!is_selected) return;
  if (role == model::Role::loss) lost_ += loss_of(record).count;
  if (role != model::Role::branch) return;
  const auto [taken, is_new] =
      branches_.try_emplace({record.stack, std::string(base::text_of(record.fields))});
  if (is_new) taken->second.branch = branch_of(record);
  ++taken->second.count;
}

void Flow::take_call(const state::Interval& interval, bool is_selected) {
  const auto open = open_.extract(interval.ordinal);
  if (!open || !is_selected) return;
  const Record& record = *interval.record;
  const Call& call = open.mapped();
  CallCount& count = count_for(*record.type);
  has_times_ = true;
  ++count.calls;
  if (call.caller != nullptr) ++callers_[{call.caller, &count}];
  if (!record.duration) return;
  const auto add_uncounted = [&](Duration& figure, const CallCount* function, Duration before) {
    Duration& sum = sums_[{model::thread_key(record), function}];
    const Duration more = std::max(*record.duration - (sum - before), Duration{});
    figure = base::plus(figure, more);
    sum = base::plus(sum, more);
  };
  add_uncounted(count.self, nullptr, call.all_before);
  add_uncounted(count.total, &count, call.own_before);
}

std::vector<CallCount> Flow::calls() const {
  std::unordered_map<std::string_view, CallCount> counts = spans_;
  for (const auto& [key, taken] : branches_) {
    const Frame* const target = taken.branch.to.function;
    if (has_times() || taken.branch.kind != BranchKind::call || target == nullptr) continue;
    CallCount& count = counts[target->function];
    count.function = target->function;
    count.calls += taken.count;
  }
  std::vector<CallCount> rows;
  rows.reserve(counts.size());
  for (const auto& [name, count] : counts) {
    if (count.calls != 0) rows.push_back(count);
  }
  std::ranges::sort(rows, [](const CallCount& a, const CallCount& b) {
    return std::tie(b.calls, a.function) < std::tie(a.calls, b.function);
  });
  return rows;
}

std::vector<EdgeCount> Flow::edges() const {
  std::map<std::tuple<std::string, std::string, BranchKind>, std::uint64_t> counts;
  for (const auto& [key, taken] : branches_) {
    const Branch& branch = taken.branch;
    counts[{model::place_of(branch.from), model::place_of(branch.to), branch.kind}] += taken.count;
  }
  for (const auto& [pair, count] : callers_) {
    if (!branches_.empty()) break;
    counts[{std::string(pair.first->function), std::string(pair.second->function),
            BranchKind::call}] = count;
  }
  std::vector<EdgeCount> rows;
  rows.reserve(counts.size());
  for (const auto& [edge, count] : counts) {
    rows.push_back({std::get<0>(edge), std::get<1>(edge), std::get<2>(edge), count});
  }
  std::ranges::stable_sort(rows, std::greater{}, &EdgeCount::count);
  return rows;
}

std::vector<std::string> caveats_of(const Flow& flow, const std::string& source) {
  if (flow.is_empty()) {
    return {
        fmt::format("{} has nothing for the view 'calls', which comes from 'lookback record "
                    "--functions' or '--branches'",
                    source)};
  }
  if (flow.lost() == 0) return {};
  return {fmt::format("{} lost {}, so its counts are too low", source,
                      base::count_text(flow.lost(), "record"))};
}

}  // namespace lookback::analysis
