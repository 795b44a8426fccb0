#include "sources/waits/kernel_waits.hpp"

#include <fmt/format.h>

#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/system.hpp"
#include "sources/waits/blocked_thread.hpp"
#include "symbols/names.hpp"

namespace lookback::sources {
namespace {

using model::WaitKind;

constexpr int kStacks = 0;
constexpr int kWakings = 1;
// The kernel reserves this much of the ring at each switch, however little of it the stack fills.
constexpr std::uint32_t kStackAtSwitch = 8 << 10;

perf_event_attr stack_attributes(std::size_t /*ring_size*/) {
  perf_event_attr attributes = tracepoint_attributes();
  ask_for_stacks(attributes, kStackAtSwitch);
  return attributes;
}

}  // namespace

KernelWaits::KernelWaits(Recording& recording)
    : tracer_(recording.shared<KernelTracer>()),
      calls_(recording.shared<CallTracker>()),
      switch_(tracer_.tracefs().format_of("sched:sched_switch")),
      waking_(tracer_.tracefs().format_of("sched:sched_waking")) {
  tracer_.tasks().keep_mappings();
  calls_.add_observer(*this);
  // Every wait needs libc's symbols, which take longer to read than the queue lasts in a storm of
  // switches. The program most likely has the same libc as this process.
  for (const symbols::Mapping& mapping :
       symbols::read_mappings(static_cast<std::uint32_t>(getpid()))) {
    if (symbols::base_name(mapping.file.path).starts_with("libc.so"))
      recording.modules.find(mapping.file).symbols();
  }
}

void KernelWaits::follow(const Target& target) {
  calls_.follow(target);
  // A wake-up is an event of whoever has the CPU. Those of threads that aren't traced are dropped.
  tracer_.follow(target,
                 {.tap = this,
                  .number = kWakings,
                  .attributes = [](std::size_t /*ring_size*/) { return tracepoint_attributes(); },
                  .tracepoints = {{waking_.id}},
                  .losses = Tasks::Writer::waits,
                  .is_of_whole_machine = true});
  tracer_.follow_switches(target, false);
  // The low bits are the ways to sleep, so a thread that is pre-empted costs no stack.
  const bool is_new = tracer_.follow(target, {.tap = this,
                                              .number = kStacks,
                                              .attributes = stack_attributes,
                                              .ring_share = 4,
                                              .tracepoints = {{switch_.id, "prev_state & 255"}},
                                              .losses = Tasks::Writer::waits});
  if (!is_new || target.program) return;
  // A thread that hangs has no more switches.
  const auto pid = static_cast<std::uint32_t>(target.pid);
  for (const int each : threads_of(target.pid)) {
    const auto tid = static_cast<std::uint32_t>(each);
    const auto switches = switches_if_blocked(pid, tid);
    auto thread =
        switches ? BlockedThread::read({pid, tid, monotonic_now()}, *switches) : std::nullopt;
    if (thread) threads_[tid].found_blocked = std::move(thread);
  }
}

// What /proc told holds from the time that it was read.
KernelWaits::Thread& KernelWaits::thread_at(const ThreadMoment& at) {
  Thread& thread = threads_[at.tid];
  if (thread.found_blocked && thread.found_blocked->since.time <= at.time) {
    if (!thread.wait) {
      thread.wait = thread.found_blocked->wait(tracer_.tasks());
      thread.wait->began_earlier = true;
      thread.is_switched_out = true;
    }
    thread.found_blocked.reset();
  }
  return thread;
}

void KernelWaits::take(const PerfMessage& message, Sink& sink) {
  if (const auto* const sample = std::get_if<PerfSample>(&message.what)) {
    calls_.note_ids(moment_of(message), TraceFormat::kernel_tid_in(sample->raw));
    begin_wait(moment_of(message), *sample, sink);
  } else if (const auto* const trace = std::get_if<PerfTrace>(&message.what)) {
    take_waking(message, trace->raw(), sink);
  }
}

void KernelWaits::begin_wait(const ThreadMoment& at, const PerfSample& sample, Sink& sink) {
  Thread& thread = thread_at(at);
  // One call may block many times.
  write_wait(thread, at.time, 0, sink);
  constexpr std::uint64_t kStoppedOrTraced = 0x4 | 0x8;
  OutsideWait& wait = thread.wait.emplace(OutsideWait{at});
  const bool is_stopped = (previous_state_.number_in(sample.raw) & kStoppedOrTraced) != 0;
  if (is_stopped) {
    wait.call = "stopped";
    wait.kind = WaitKind::signal;
  }
  describe_wait(wait, is_stopped ? nullptr : calls_.find(at.tid), sample, tracer_.tasks(),
                [&](int fd) { return calls_.descriptors().find(at, fd); });
}

void KernelWaits::observe(const PerfMessage& message, Sink& sink) {
  if (const auto* const change = std::get_if<PerfSwitch>(&message.what)) {
    // With --all-cpus there are those of every process.
    if (calls_.has_seen(message.tid)) take_switch(message, *change, sink);
  } else if (std::holds_alternative<PerfExit>(message.what)) {
    if (threads_.contains(message.tid))
      write_wait(thread_at(moment_of(message)), message.time, 0, sink);
    threads_.erase(message.tid);
  } else if (std::holds_alternative<PerfLost>(message.what)) {
    // The end of a wait may be among them.
    for (auto& [tid, thread] : threads_) {
      if (thread.wait && thread.wait->end == 0) thread = {};
    }
  }
}

void KernelWaits::take_switch(const PerfMessage& message, const PerfSwitch& change, Sink& sink) {
  const ThreadMoment at = moment_of(message);
  Thread& thread = thread_at(at);
  const bool is_waiting = thread.wait && thread.wait->end == 0;
  thread.is_switched_out = change.out;
  if (change.out && !change.preempted && !is_waiting) begin_wait(at, {}, sink);
  if (change.out) return;
  if (is_waiting) end_wait(thread.wait.value(), at.time, thread.early_waker.value_or(Waker{}));
  thread.early_waker.reset();
  const CallInProgress* const call = calls_.find(at.tid);
  if (call != nullptr && call->call == nullptr) write_wait(thread, at.time, 0, sink);
}

void KernelWaits::take_waking(const PerfMessage& message, ByteView raw, Sink& sink) {
  std::optional<ThreadMoment> woken =
      calls_.thread_with(static_cast<std::uint32_t>(woken_tid_.number_in(raw)));
  if (!woken) return;
  woken->time = message.time;
  Thread& thread = thread_at(*woken);
  if (thread.wait && thread.wait->end != 0 && thread.is_switched_out) return;
  const Waker waker = waker_in(message, raw, *woken);
  if (!thread.wait || !thread.is_switched_out) {
    thread.early_waker = waker;
    return;
  }
  end_wait(*thread.wait, message.time, waker);
  tracer_.tasks().emit_state(*woken, model::SchedState::preempted,
                             static_cast<std::uint32_t>(woken_cpu_.number_in(raw)), sink);
}

// An interrupt wakes threads from whichever happens to have the CPU. But a packet between two
// sockets of one machine is delivered by a soft interrupt inside the sender's own call.
KernelWaits::Waker KernelWaits::waker_in(const PerfMessage& message, ByteView raw,
                                         const ThreadMoment& woken) {
  using Context = TraceFormat::Context;
  const Context context = TraceFormat::context_in(raw);
  if (message.pid == 0 || message.tid == woken.tid || context == Context::interrupt) return {};
  if (context == Context::soft_interrupt) {
    const CallInProgress* const sending = calls_.find(message.tid);
    const CallInProgress* const waiting = calls_.find(woken.tid);
    const bool is_delivery =
        sending != nullptr && sending->call != nullptr && sending->call->sends &&
        (waiting == nullptr || waiting->call == nullptr ||
         waiting->call->wait == WaitKind::socket || waiting->call->wait == WaitKind::poll ||
         waiting->call->wait == WaitKind::descriptor) &&
        is_on_socket(moment_of(message), *sending);
    return is_delivery ? Waker{moment_of(message)} : Waker{};
  }
  if (calls_.has_seen(message.tid) || calls_.has_just_ended(message.tid))
    return {moment_of(message)};
  constexpr std::size_t kMostNames = 4096;
  if (outside_names_.size() == kMostNames) outside_names_.clear();
  const auto [known, is_new] = outside_names_.try_emplace(message.pid);
  if (const auto pid = static_cast<int>(message.pid); is_new && !is_kernel_thread(pid)) {
    const std::string name = thread_name(pid, pid);
    known->second = fmt::format("{} ({})", name.empty() ? "a process" : name, pid);
  }
  return {std::nullopt, known->second};
}

bool KernelWaits::is_on_socket(const ThreadMoment& at, const CallInProgress& sending) {
  const std::optional<int> fd = sending.descriptor();
  if (!fd || sending.call->first(model::SystemCall::Argument::Is::socket_address) != nullptr)
    return fd.has_value();
  // A socket that is closed soon afterwards has no name, and is given the benefit of the doubt.
  const OpenFile& file = calls_.descriptors().find(at, *fd);
  return file.kind == WaitKind::socket || file.name.empty();
}

void KernelWaits::end_wait(OutsideWait& wait, std::int64_t time, const Waker& waker) {
  wait.end = time;
  wait.waker = waker.thread;
  wait.outside_waker = waker.outside;
}

void KernelWaits::write_wait(Thread& thread, std::int64_t time, int error, Sink& sink) {
  if (!thread.wait) return;
  if (thread.wait->end == 0) thread.wait->end = time;
  writer_.write(*thread.wait, error, sink);
  thread.wait.reset();
}

void KernelWaits::on_entry(const ThreadMoment& at, const CallInProgress& /*call*/, Sink& sink) {
  Thread& thread = thread_at(at);
  thread.early_waker.reset();
  write_wait(thread, at.time, 0, sink);
}

void KernelWaits::on_exit(const ThreadMoment& at, const CallInProgress& call,
                          std::optional<std::int64_t> result, Sink& sink) {
  Thread& thread = thread_at(at);
  thread.early_waker.reset();
  if (!thread.wait) return;
  // Its path may have been copied only now.
  if (call.call != nullptr && thread.wait->object.empty()) thread.wait->object = call.text();
  const int error = model::error_in(result.value_or(0));
  constexpr int kFirstKernelError = 512;
  write_wait(thread, at.time, error >= kFirstKernelError ? EINTR : error, sink);
}

void KernelWaits::show_unfinished(std::int64_t time, Sink& sink) {
  std::unordered_map<std::uint32_t, ThreadMoment> processes;
  for (auto& [tid, unused] : threads_) {
    Thread& thread = thread_at({0, tid, time});
    if (thread.wait && thread.wait->end != 0) write_wait(thread, time, 0, sink);
    if (!thread.wait) continue;
    writer_.show(*thread.wait, sink);
    processes[thread.wait->begin.pid] = {thread.wait->begin.pid, tid, time};
  }
  for (const auto& [pid, moment] : processes) writer_.show_still_waiting(moment, sink);
}

}  // namespace lookback::sources
