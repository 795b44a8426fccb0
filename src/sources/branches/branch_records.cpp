#include "sources/branches/branch_records.hpp"

#include <algorithm>

#include "model/branches.hpp"
#include "sources/perf/perf_records.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {

void BranchRecords::learn_of(int pid) {
  PerfMessage message{monotonic_now(), static_cast<std::uint32_t>(pid)};
  for (const symbols::Mapping& mapping : symbols::read_mappings(message.pid)) {
    process_for(message).space.map(mapping);
  }
  for (const int tid : threads_of(pid)) {
    message.tid = static_cast<std::uint32_t>(tid);
    take_name(message, {thread_name(pid, tid)});
  }
}

void BranchRecords::write(const PerfMessage& message, Sink& sink) {
  if (const auto* const lost = std::get_if<PerfLost>(&message.what)) {
    if (lost->count == 0) return;
    write_ring_loss(sink, model::kBranchChannel, message.pid, lost->count, time_of(lost->since),
                    time_of(message.time), lost->in_batches);
  } else if (const auto* const sample = std::get_if<PerfSample>(&message.what)) {
    for (const PerfBranch& branch : sample->branches) take_branch(message, branch, sink);
  } else if (const auto* const mapping = std::get_if<PerfMapping>(&message.what)) {
    Process& process = process_for(message);
    process.stacks.clear();
    process.space.map(mapping_of(*mapping, message.pid, time_of(message.time)));
  } else if (const auto* const name = std::get_if<PerfName>(&message.what)) {
    take_name(message, *name);
  } else if (const auto* const fork = std::get_if<PerfFork>(&message.what)) {
    take_fork(message, *fork);
  } else if (const auto found = processes_.find(message.pid);
             found != processes_.end() && std::holds_alternative<PerfExit>(message.what)) {
    found->second.threads.erase(message.tid);
    if (found->second.threads.empty() && !is_running(static_cast<int>(message.pid))) {
      processes_.erase(found);
    }
  }
}

BranchRecords::Process& BranchRecords::process_for(const PerfMessage& message) {
  if (const auto found = processes_.find(message.pid); found != processes_.end()) {
    return found->second;
  }
  ++process_count_;
  return processes_.emplace(message.pid, Process{{modules_, message.pid, Time{}}}).first->second;
}

BranchRecords::Thread& BranchRecords::thread_for(const PerfMessage& message) {
  Process& process = process_for(message);
  const auto [thread, is_new] = process.threads.try_emplace(message.tid);
  if (is_new) {
    thread->second.origin = {message.pid, message.tid, process.name, process.name,
                             std::string(model::kBranchChannel)};
  }
  return thread->second;
}

void BranchRecords::take_name(const PerfMessage& message, const PerfName& name) {
  Process& process = process_for(message);
  if (message.tid == message.pid) process.name = name.name;
  Origin& origin = thread_for(message).origin;
  origin.process = process.name;
  origin.thread = name.name;
  if (!name.by_exec) return;
  process.space = symbols::AddressSpace(modules_, message.pid, time_of(message.time));
  process.stacks.clear();
}

void BranchRecords::take_fork(const PerfMessage& message, const PerfFork& fork) {
  const auto parent = processes_.find(fork.parent_pid);
  if (parent == processes_.end() || message.pid == fork.parent_pid) return;
  const Process& from = parent->second;
  Process& child = process_for(message);
  child.name = from.name;
  child.space.inherit_from(from.space);
}

void BranchRecords::take_branch(const PerfMessage& message, const PerfBranch& branch, Sink& sink) {
  Process& process = process_for(message);
  const Stack*& stack = process.stacks[{branch.from, branch.to}];
  if (stack == nullptr) {
    stack = model::branch_stack(process.space.frames_at(branch.from),
                                process.space.frames_at(branch.to));
  }
  const model::BranchFields fields = model::branch_fields(branch.from, branch.to, branch.kind);
  emit(message, {.type = &model::branch_type(), .fields = fields, .stack = stack}, sink);
}

void BranchRecords::emit(const PerfMessage& message, Record record, Sink& sink) {
  Thread& thread = thread_for(message);
  record.origin = &thread.origin;
  record.time = thread.latest = std::max(thread.latest, time_of(message.time));
  record.seq = thread.seq++;
  sink.write(record);
}

Time BranchRecords::time_of(std::int64_t monotonic) const {
  return Time{Duration{monotonic} + epoch_offset_};
}

}  // namespace lookback::sources
