#include "analysis/flow.hpp"

#include <algorithm>
#include <tuple>

#include <lookback/value.hpp>

#include "model/branches.hpp"
#include "model/bytes.hpp"
#include "model/durations.hpp"
#include "model/keys.hpp"
#include "model/profiling.hpp"

namespace lookback::analysis {
namespace {

// Only entries whose exits were skipped by longjmp, or are not selected, pile up so far.
constexpr std::size_t kMaxOpenCalls = std::size_t{1} << 18;

}  // namespace

void Flow::add(const Record& record) {
  const std::uint64_t thread = model::thread_key(record);
  if (record.type->kind == Kind::branch) {
    const auto [taken, is_new] =
        branches_.try_emplace({record.stack, std::string(model::text_of(record.fields))});
    if (is_new) taken->second.branch = branch_of(record);
    ++taken->second.count;
  } else if (record.type->kind == Kind::lost) {
    // Exits may be among them, and so the callers are no longer known.
    if (!model::is_from_kernel(record)) threads_.erase(thread);
  } else if (model::is_call(*record.type)) {
    Thread& calls = threads_[thread];
    record.type->kind == Kind::begin ? enter(calls, record) : leave(calls, record);
    if (calls.open.empty() || calls.open.size() > kMaxOpenCalls) threads_.erase(thread);
  }
}

void Flow::enter(Thread& thread, const Record& record) {
  CallCount& count = spans_[record.type->name];
  count.function = record.type->name;
  ++count.calls;
  if (!thread.open.empty()) ++callers_[{thread.open.back().count, &count}];
  thread.open.push_back({&count, record.span});
  ++thread.depths[&count];
}

void Flow::leave(Thread& thread, const Record& record) {
  const auto found = std::find_if(thread.open.rbegin(), thread.open.rend(), [&](const Open& open) {
    return open.span == record.span && open.count->function == record.type->name;
  });
  if (found == thread.open.rend()) return;
  const Open open = *found;
  for (auto left = found - thread.open.rbegin(); left >= 0; --left) {
    --thread.depths[thread.open.back().count];
    thread.open.pop_back();
  }
  const Duration duration = record.duration.value_or(open.in_callees);
  const auto add = [](Duration& sum, Duration more) { sum = model::plus(sum, more); };
  add(open.count->self, std::max(duration - open.in_callees, Duration(0)));
  if (thread.depths[open.count] == 0) add(open.count->total, duration);
  if (!thread.open.empty()) add(thread.open.back().in_callees, duration);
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
  for (const auto& [name, count] : counts) rows.push_back(count);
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

}  // namespace lookback::analysis
