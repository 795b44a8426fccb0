#include "tracers/kernel_records.hpp"

#include <algorithm>
#include <array>

#include "model/builtin.hpp"
#include "tracers/perf_attributes.hpp"
#include "tracers/perf_records.hpp"
#include "tracers/system.hpp"

namespace lookback::tracers {
namespace {

using model::SchedState;

Field cpu_field() { return {.key = "cpu", .size = 2}; }

const EventType& sample_type_for(SampleEvent event) {
  std::vector<Field> fields{
      {.key = "on",
       .size = 1,
       .labels = {{std::string(name_of(event)), static_cast<std::int64_t>(event)}}},
      {.key = "period", .size = 8},
      cpu_field()};
  if (event != SampleEvent::cpu_clock) {
    fields.push_back({.key = "address", .shape = Shape::pointer, .size = 8});
  }
  if (needs_counters(event)) {
    fields.push_back({.key = "ip", .shape = Shape::pointer, .size = 8});
    fields.push_back({.key = "precise", .shape = Shape::boolean, .size = 1});
    fields.push_back({.key = "registers",
                      .shape = Shape::array,
                      .members = {{.key = "", .shape = Shape::pointer, .size = 8}}});
  }
  return intern(EventType{.name = std::string(model::kSampleName),
                          .kind = Kind::sample,
                          .fields = std::move(fields),
                          .has_stack = true});
}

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

KernelRecords::KernelRecords(std::optional<SampleEvent> event, bool sched,
                             symbols::Modules& modules, Duration epoch_offset)
    : event_(event),
      sample_type_(event ? &sample_type_for(*event) : nullptr),
      sched_(sched),
      modules_(modules),
      epoch_offset_(epoch_offset) {}

void KernelRecords::learn_of(int pid) {
  const auto process = static_cast<std::uint32_t>(pid);
  for (const int tid : threads_of(pid)) thread_of(process, static_cast<std::uint32_t>(tid));
  if (event_) space_of(process);
}

void KernelRecords::write(const PerfMessage& message, Sink& sink) {
  // A task that is being reaped has the id -1.
  const bool names_no_task =
      message.pid == 0 || message.pid == UINT32_MAX || message.tid == UINT32_MAX;
  if (names_no_task && !std::holds_alternative<PerfLost>(message.what)) return;
  std::visit([&](const auto& what) { take(message, what, sink); }, message.what);
}

void KernelRecords::take(const PerfMessage& message, const PerfSample& sample, Sink& sink) {
  fields_.put(*event_);
  fields_.put(sample.period);
  fields_.put(static_cast<std::uint16_t>(message.cpu));
  if (event_ != SampleEvent::cpu_clock) fields_.put(sample.address);
  if (needs_counters(*event_)) {
    const ByteView registers = std::as_bytes(std::span(sample.event_registers));
    fields_.put(sample.ip);
    fields_.put(sample.is_precise);
    fields_.put(static_cast<std::uint32_t>(registers.size()));
    fields_.append(registers);
  }
  const Stack* const stack = stack_of(message.pid, sample);
  ++counts_.samples;
  if (stack->truncated) ++counts_.truncated;
  emit(message, *sample_type_, sink, stack);
}

void KernelRecords::take(const PerfMessage& message, const PerfMapping& mapping, Sink& /*sink*/) {
  if (!event_) return;
  space_of(message.pid).map(mapping_of(mapping, message.pid, time_of(message.time)));
}

void KernelRecords::take(const PerfMessage& message, const PerfName& name, Sink& sink) {
  Thread& thread = thread_of(message.pid, message.tid);
  Process& process = processes_[message.pid];
  thread.origin.thread = name.name;
  if (message.tid == message.pid) {
    process.name = name.name;
    for (auto& [tid, each] : process.threads) each.origin.process = name.name;
  }
  if (!name.by_exec) return;
  // Another thread's exec ends the main thread, and takes over its id.
  ended_slot(message.tid) = 0;
  process.space.emplace(modules_, message.pid, time_of(message.time));
  // Tracing starts here, with no switch to say that the thread runs.
  if (sched_ && !thread.is_running) emit_state(message, SchedState::running, sink);
}

void KernelRecords::take(const PerfMessage& message, const PerfFork& fork, Sink& /*sink*/) {
  Origin origin = thread_of(fork.parent_pid, fork.parent_tid).origin;
  if (message.pid != fork.parent_pid) {
    ++counts_.processes;
    origin.process = origin.thread;
    Process& child = processes_[message.pid] = Process{origin.process, {}, {}};
    if (event_) {
      child.space.emplace(modules_, message.pid, time_of(message.time))
          .inherit_from(space_of(fork.parent_pid));
    }
  }
  ended_slot(message.tid) = 0;
  origin.pid = message.pid;
  origin.tid = message.tid;
  processes_[message.pid].threads[message.tid] = Thread{.origin = std::move(origin)};
}

void KernelRecords::take(const PerfMessage& message, const PerfExit& /*exit*/, Sink& sink) {
  static const EventType& type = intern(EventType{.name = std::string(model::kExitName)});
  if (sched_) emit(message, type, sink);
  ended_slot(message.tid) = message.tid;
  auto& threads = processes_[message.pid].threads;
  threads.erase(message.tid);
  if (threads.empty()) processes_.erase(message.pid);
}

void KernelRecords::take(const PerfMessage& message, const PerfSwitch& change, Sink& sink) {
  // It would seem to be blocked for the rest of the trace.
  if (ended_slot(message.tid) == message.tid) return;
  const SchedState reason = change.preempted ? SchedState::preempted : SchedState::blocked;
  if (change.out) ++counts_.switches;
  emit_state(message, change.out ? reason : SchedState::running, sink);
}

void KernelRecords::take(const PerfMessage& message, const PerfLost& lost, Sink& sink) {
  if (lost.count == 0) return;
  // What is mapped is no longer known, and an old mapping would give wrong names.
  if (lost.of_processes) {
    for (auto& [pid, process] : processes_) process.space.reset();
    ended_ = {};
  }
  write_ring_loss(sink, model::kKernelChannel, message.pid, lost.count, time_of(lost.since),
                  time_of(message.time));
}

void KernelRecords::take(const PerfMessage& message, const PerfThrottle& /*throttle*/, Sink& sink) {
  static const EventType& type = intern(EventType{
      .name = std::string(model::kThrottledName), .level = Level::warn, .fields = {cpu_field()}});
  ++counts_.throttled;
  fields_.put(static_cast<std::uint16_t>(message.cpu));
  emit(message, type, sink);
}

KernelRecords::Thread& KernelRecords::thread_of(std::uint32_t pid, std::uint32_t tid) {
  Process& process = processes_[pid];
  if (process.threads.empty()) ++counts_.processes;
  const auto [thread, is_new] = process.threads.try_emplace(tid);
  if (is_new) {
    if (process.name.empty()) process.name = name_in_proc(pid, pid);
    thread->second.origin = {.pid = pid,
                             .tid = tid,
                             .process = process.name,
                             .thread = name_in_proc(pid, tid),
                             .channel = std::string(model::kKernelChannel)};
  }
  return thread->second;
}

symbols::AddressSpace& KernelRecords::space_of(std::uint32_t pid) {
  std::optional<symbols::AddressSpace>& space = processes_[pid].space;
  if (!space) {
    space.emplace(modules_, pid, Time{});
    for (const symbols::Mapping& mapping : symbols::read_mappings(pid)) space->map(mapping);
  }
  return *space;
}

const Stack* KernelRecords::stack_of(std::uint32_t pid, const PerfSample& sample) {
  static const Frame& kernel = intern(Frame{.function = "[kernel]", .module = "[kernel]"});
  static const Frame& unknown = intern(Frame{.function = "[unknown]"});
  frames_.clear();
  if (sample.in_kernel) frames_.push_back(&kernel);
  bool is_whole = false;
  if (!sample.user_registers.empty()) {
    const symbols::Registers registers = dwarf_registers(sample.user_registers);
    const symbols::StackCopy stack{registers.values[symbols::Registers::kStackPointer],
                                   sample.stack};
    is_whole = space_of(pid).unwind(registers, stack, frames_);
  }
  if (frames_.empty()) frames_.push_back(&unknown);
  return symbols::stack_of(frames_, !is_whole);
}

void KernelRecords::emit_state(const PerfMessage& message, SchedState state, Sink& sink) {
  thread_of(message.pid, message.tid).is_running = state == SchedState::running;
  fields_.put(state);
  fields_.put(static_cast<std::uint16_t>(message.cpu));
  emit(message, model::sched_type(), sink);
}

void KernelRecords::emit(const PerfMessage& message, const EventType& type, Sink& sink,
                         const Stack* stack) {
  Thread& thread = thread_of(message.pid, message.tid);
  thread.latest = std::max(thread.latest, time_of(message.time));
  const ByteView fields = fields_.bytes();
  fields_.clear();
  sink.write({.type = &type,
              .origin = &thread.origin,
              .time = thread.latest,
              .seq = thread.seq++,
              .fields = fields,
              .stack = stack});
}

Time KernelRecords::time_of(std::int64_t monotonic) const {
  return Time{Duration{monotonic} + epoch_offset_};
}

}  // namespace lookback::tracers
