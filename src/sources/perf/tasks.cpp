#include "sources/perf/tasks.hpp"

#include <algorithm>
#include <bit>
#include <fstream>

#include "base/bytes.hpp"
#include "sources/perf/perf_records.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

using model::SchedState;

// By Tasks::Writer.
constexpr std::array kChannels{model::kKernelChannel, model::kWaitsChannel, model::kProbesChannel};

// The instruction's address comes next.
constexpr std::size_t kSampledStackPointer = symbols::Registers::kStackPointer;

// From the order of kRegisterMask.
symbols::Registers dwarf_registers(const std::vector<std::uint64_t>& sampled) {
  symbols::Registers registers;
#if defined(__aarch64__)
  std::copy_n(sampled.begin(), registers.values.size(), registers.values.begin());
  registers.pc = sampled.back();
#else
  constexpr std::array<std::size_t, symbols::Registers::kCount> kNumbers{
      0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15};
  for (std::size_t at = 0; at < kNumbers.size(); ++at) registers.values[kNumbers[at]] = sampled[at];
  registers.pc = registers.values[16];
#endif
  return registers;
}

std::string name_in_proc(std::uint32_t pid, std::uint32_t tid) {
  return thread_name(static_cast<int>(pid), static_cast<int>(tid));
}

}  // namespace

symbols::StackCopy stack_copy_of(const PerfSample& sample) {
  if (sample.user_registers.empty()) return {};
  return {sample.user_registers[kSampledStackPointer], sample.stack, sample.return_addresses};
}

std::vector<std::uint64_t> registers_with(std::uint64_t stack_pointer, std::uint64_t instruction) {
  std::vector<std::uint64_t> registers(std::popcount(kRegisterMask));
  registers[kSampledStackPointer] = stack_pointer;
  registers[kSampledStackPointer + 1] = instruction;
  return registers;
}

void Tasks::Thread::identify(const Origin& origin) {
  for (std::size_t at = 0; at < writers.size(); ++at) {
    writers.at(at).origin = {origin.pid, origin.tid, origin.process, origin.thread,
                             std::string(kChannels.at(at))};
  }
}

void Tasks::learn_of(int pid) {
  const auto process = static_cast<std::uint32_t>(pid);
  for (const int tid : threads_of(pid)) thread_of(process, static_cast<std::uint32_t>(tid));
  if (keeps_mappings_) space_of(process);
}

bool Tasks::knows(std::uint32_t pid, std::uint32_t tid) const {
  const auto process = processes_.find(pid);
  return process != processes_.end() && process->second.threads.contains(tid);
}

void Tasks::take(const PerfMessage& message, Sink& sink) {
  if (const auto* const change = std::get_if<PerfSwitch>(&message.what)) {
    const SchedState reason = change->preempted ? SchedState::preempted : SchedState::blocked;
    if (change->out && ended_slot(message.tid) != message.tid) ++switches_;
    emit_state(moment_of(message), change->out ? reason : SchedState::running, message.cpu, sink);
  } else if (const auto* const mapping = std::get_if<PerfMapping>(&message.what)) {
    if (keeps_mappings_)
      space_of(message.pid).map(mapping_of(*mapping, message.pid, time_of(message.time)));
  } else if (const auto* const name = std::get_if<PerfName>(&message.what)) {
    take_name(message, *name, sink);
  } else if (const auto* const fork = std::get_if<PerfFork>(&message.what)) {
    take_fork(message, *fork);
  } else if (std::holds_alternative<PerfExit>(message.what)) {
    take_exit(message, sink);
  }
}

void Tasks::take_name(const PerfMessage& message, const PerfName& name, Sink& sink) {
  Thread& thread = thread_of(message.pid, message.tid);
  Process& process = processes_[message.pid];
  thread.identify({message.pid, message.tid, process.name, name.name});
  if (message.tid == message.pid) {
    process.name = name.name;
    for (auto& [tid, each] : process.threads)
      each.identify({message.pid, tid, name.name, each.origin().thread});
  }
  if (!name.by_exec) return;
  note_command(message.pid);
  late_names_.release(message.pid, sink);
  // Another thread's exec ends the main thread, and takes over its id.
  ended_slot(message.tid) = 0;
  process.space.emplace(recording_.modules, message.pid, time_of(message.time));
  // Tracing starts here, with no switch to say that the thread runs.
  if (records_switches_ && !thread.is_running)
    emit_state(moment_of(message), SchedState::running, message.cpu, sink);
}

void Tasks::take_fork(const PerfMessage& message, const PerfFork& fork) {
  Origin origin = thread_of(fork.parent_pid, fork.parent_tid).origin();
  last_ = nullptr;
  if (message.pid != fork.parent_pid) {
    ++processes_seen_;
    origin.process = origin.thread;
    Process& child = processes_[message.pid] = Process{origin.process, {}, {}};
    if (keeps_mappings_) {
      child.space.emplace(recording_.modules, message.pid, time_of(message.time))
          .inherit_from(space_of(fork.parent_pid));
    }
  }
  ended_slot(message.tid) = 0;
  origin.pid = message.pid;
  origin.tid = message.tid;
  (processes_[message.pid].threads[message.tid] = {}).identify(origin);
}

void Tasks::take_exit(const PerfMessage& message, Sink& sink) {
  if (records_exits_) emit(moment_of(message), Writer::kernel, {.type = &model::exit_type()}, sink);
  ended_slot(message.tid) = message.tid;
  last_ = nullptr;
  auto& threads = processes_[message.pid].threads;
  threads.erase(message.tid);
  if (!threads.empty()) return;
  processes_.erase(message.pid);
  late_names_.release(message.pid, sink);
}

void Tasks::emit_loss(const PerfMessage& message, const PerfLost& lost, Writer writer, Sink& sink) {
  // What is mapped is no longer known, and an old mapping would give wrong names.
  if (lost.of_processes) {
    for (auto& [pid, process] : processes_) process.space.reset();
    ended_ = {};
  }
  // A ring is one CPU's, so the edges of any process's spans may be among them.
  write_ring_loss(sink, kChannels.at(static_cast<std::size_t>(writer)),
                  writer == Writer::probes ? 0 : message.pid, lost.count, time_of(lost.since),
                  time_of(message.time));
}

void Tasks::emit_unseen_end(const ThreadMoment& since, std::int64_t until, Sink& sink) {
  const Origin& origin =
      thread_of(since.pid, since.tid).writers.at(static_cast<std::size_t>(Writer::probes)).origin;
  const Loss loss{.count = 1, .until = time_of(until), .cause = "unseen_return"};
  sink.write(model::LossRecord(&origin, time_of(since.time + 1), loss).record());
}

void Tasks::read_mappings_again(std::uint32_t pid) {
  symbols::AddressSpace& space = space_of(pid);
  for (const symbols::Mapping& mapping : symbols::read_mappings(pid)) space.map(mapping);
}

bool Tasks::is_last_thread(std::uint32_t pid) const {
  const auto process = processes_.find(pid);
  return process == processes_.end() || process->second.threads.size() <= 1;
}

Tasks::Thread& Tasks::thread_of(std::uint32_t pid, std::uint32_t tid) {
  if (last_ != nullptr && last_->origin().tid == tid && last_->origin().pid == pid) return *last_;
  Process& process = processes_[pid];
  if (process.threads.empty() && pid != 0) ++processes_seen_;
  const auto [thread, is_new] = process.threads.try_emplace(tid);
  if (is_new) {
    if (process.name.empty()) {
      process.name = name_in_proc(pid, pid);
      note_command(pid);
    }
    thread->second.identify({pid, tid, process.name, name_in_proc(pid, tid)});
  }
  return *(last_ = &thread->second);
}

// A process that has ended by now has none.
void Tasks::note_command(std::uint32_t pid) {
  constexpr std::size_t kMostProcesses = 10'000;
  if (pid == 0 ||
      (recording_.commands.size() >= kMostProcesses && !recording_.commands.contains(pid)))
    return;
  std::string words(stream::kLongestCommand, '\0');
  std::ifstream("/proc/" + std::to_string(pid) + "/cmdline").read(words.data(), std::ssize(words));
  std::string command = stream::command_text(words);
  if (command.empty()) {
    recording_.commands.erase(pid);
  } else {
    recording_.commands[pid].command = std::move(command);
  }
}

symbols::AddressSpace& Tasks::space_of(std::uint32_t pid) {
  std::optional<symbols::AddressSpace>& space = processes_[pid].space;
  if (!space) {
    space.emplace(recording_.modules, pid, Time{});
    for (const symbols::Mapping& mapping : symbols::read_mappings(pid)) space->map(mapping);
  }
  return *space;
}

void Tasks::unwind(std::uint32_t pid, const PerfSample& sample, Unwound& unwound) {
  unwound.frames.clear();
  unwound.is_whole = false;
  if (sample.user_registers.empty()) return;
  unwound.is_whole = space_of(pid).unwind(dwarf_registers(sample.user_registers),
                                          stack_copy_of(sample), unwound.frames);
}

void Tasks::emit_state(const ThreadMoment& at, SchedState state, std::uint32_t cpu, Sink& sink) {
  // It would seem to be blocked for the rest of the trace.
  if (ended_slot(at.tid) == at.tid) return;
  thread_of(at.pid, at.tid).is_running = state == SchedState::running;
  std::array<std::byte, sizeof state + sizeof(std::uint16_t)> fields{};
  base::store(base::store(fields.data(), state), static_cast<std::uint16_t>(cpu));
  emit(at, Writer::kernel, {.type = &model::sched_type(), .fields = fields}, sink);
}

void Tasks::emit(const ThreadMoment& at, Writer writer, Record record, Sink& sink) {
  Thread::Stream& stream = thread_of(at.pid, at.tid).writers.at(static_cast<std::size_t>(writer));
  record.origin = &stream.origin;
  record.time = stream.latest = std::max(stream.latest, time_of(at.time));
  record.seq = stream.seq++;
  if (record.stack == nullptr) return sink.write(record);
  late_names_.write(record, space_of(at.pid).jit(), sink);
}

void Tasks::show(const ThreadMoment& at, Writer writer, Record record, Sink& sink) {
  record.origin = &thread_of(at.pid, at.tid).writers.at(static_cast<std::size_t>(writer)).origin;
  record.time = time_of(at.time);
  if (record.stack == nullptr) return sink.write(record);
  late_names_.write(record, space_of(at.pid).jit(), sink);
}

}  // namespace lookback::sources
