#include "analysis/last_state.hpp"

#include <algorithm>
#include <set>

#include "model/keys.hpp"
#include "state/locks.hpp"

namespace lookback::analysis {
namespace {

using model::Role;
using state::Interval;

constexpr std::size_t kMostOpenSpans = 20;  // of one thread
constexpr std::size_t kMostErrors = 5;      // of one process

void keep_latest(std::optional<model::KeptRecord>& kept, const Record& record) {
  (kept ? *kept : kept.emplace()).assign(record);
}

void add_open(ThreadSummary& thread, const Interval& interval) {
  const OpenInterval open{model::KeptRecord(*interval.record),
                          base::between(interval.from, interval.until), interval.ends_in_loss};
  if (model::role_of(*interval.record) == Role::wait) {
    if (!open.is_in_doubt) thread.wait = open;
    return;
  }
  // The outermost and the innermost tell most.
  if (thread.spans.size() == kMostOpenSpans) {
    thread.spans.erase(thread.spans.begin() + kMostOpenSpans / 2);
    ++thread.more_spans;
  }
  thread.spans.push_back(open);
}

// Where the process's threads are known, those that had ended are left out.
void add_fate(ProcessSummary& process, const stream::Fate& fate) {
  process.fate = fate;
  process.last_seen = std::max(process.last_seen, fate.alive_until.value_or(Time{}));
  if (fate.threads.empty()) return;
  std::erase_if(process.threads, [&fate](const auto& thread) {
    return !fate.threads.contains(thread.first) && thread.second.spans.empty() &&
           !thread.second.wait;
  });
  for (const auto& [tid, name] : fate.threads)
    process.threads[tid].name = {{process.origin.pid, tid, process.origin.process, name},
                                 process.source};
}

std::optional<std::uint32_t> awaited_thread(const ProcessSummary& process, std::uint32_t tid) {
  const auto thread = process.threads.find(tid);
  if (thread == process.threads.end()) return std::nullopt;
  const std::optional<OpenInterval>& open = thread->second.wait;
  const auto wait = open ? model::wait_begin_of(open->begin.view()) : std::nullopt;
  return wait && state::awaited_in(*wait).needs_its_holder() ? wait->holder_tid : std::nullopt;
}

void find_deadlocks(ProcessSummary& process) {
  std::set<std::uint32_t> seen;
  for (const auto& [first, thread] : process.threads) {
    std::vector<std::uint32_t> path;
    std::optional<std::uint32_t> tid = first;
    for (; tid && seen.insert(*tid).second; tid = awaited_thread(process, *tid))
      path.push_back(*tid);
    if (const auto circle = std::ranges::find(path, tid); circle != path.end())
      process.deadlocks.emplace_back(circle, path.end());
  }
}

}  // namespace

ProcessSummary& LastState::process_of(const Record& record) {
  ProcessSummary& process = processes_[model::process_key(record)];
  if (process.origin.pid == 0 ||
      (model::is_from_program(record) && process.origin.process != record.origin->process)) {
    process.origin = {record.origin->pid, 0, record.origin->process};
    process.source = record.source;
  }
  return process;
}

void LastState::observe(const Interval& interval) {
  const Record& record = *interval.record;
  const Role role = model::role_of(record);
  if (role == Role::loss || role == Role::outlier) return;
  ProcessSummary& process = process_of(record);
  process.last_seen = std::max(process.last_seen, record.time);
  if (role == Role::exit) process.threads.erase(record.origin->tid);
  if (role == Role::exit || record.origin->tid == 0) return;
  ThreadSummary& thread = process.threads[record.origin->tid];
  if (thread.name.origin.tid == 0 ||
      (interval.of != Interval::Of::open_span && !record.origin->thread.empty() &&
       record.origin->thread != thread.name.origin.thread)) {
    thread.name = {*record.origin, record.source};
  }
  if (interval.of == Interval::Of::open_span) return add_open(thread, interval);
  if (role == Role::death) process.death.emplace(record);
  if (role == Role::sample) keep_latest(thread.last_sample, record);
  if (role == Role::wait) thread.last_sample.reset();
  if (role == Role::none) keep_latest(thread.last_event, record);
}

void LastState::consider_error(const Record& record) {
  if (record.type->level < Level::error || model::role_of(record) != Role::none) return;
  ProcessSummary& process = process_of(record);
  ++process.error_count;
  if (process.errors.size() == kMostErrors) process.errors.erase(process.errors.begin());
  process.errors.emplace_back(record);
}

std::vector<ProcessSummary> LastState::finish(const stream::Fates& fates) {
  for (const auto& [key, fate] : fates) {
    if (key == model::source_key(key) || (fate.name.empty() && !processes_.contains(key))) continue;
    ProcessSummary& process = processes_[key];
    if (process.origin.pid == 0) process.origin = {key ^ model::source_key(key), 0, fate.name};
    add_fate(process, fate);
  }
  std::vector<ProcessSummary> all;
  all.reserve(processes_.size());
  for (auto& [key, process] : processes_) {
    // A trace that was cut out of a longer one may have the record, and not the ending.
    if (const auto death = process.death ? model::death_of(process.death->view()) : std::nullopt;
        death && process.fate.ending != stream::Ending::running) {
      process.fate.ending = stream::Ending::crashed;
      process.fate.signal = death->signal;
    }
    find_deadlocks(process);
    all.push_back(std::move(process));
  }
  return all;
}

}  // namespace lookback::analysis
