#include "sources/branches/stepper.hpp"

#if defined(__x86_64__) && LOOKBACK_HAS_ZYDIS
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "base/error.hpp"
#include "sources/handles/claims.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {
namespace {

constexpr int kSystemCallStop = SIGTRAP | 0x80;
using CodeRoom = std::array<std::byte, 256>;

int event_of(int status) { return status >> 16; }

bool is_birth(int event) {
  return event == PTRACE_EVENT_CLONE || event == PTRACE_EVENT_FORK || event == PTRACE_EVENT_VFORK;
}

// The kernel will then go back to the system call, whatever the instruction pointer says now.
bool is_to_restart_call(const Registers& registers) {
  const auto result = static_cast<std::int64_t>(registers.rax);
  return static_cast<std::int64_t>(registers.orig_rax) >= 0 && result >= -516 && result <= -512;
}

bool may_map_code(std::uint64_t call) {
  return call == SYS_mmap || call == SYS_munmap || call == SYS_mprotect || call == SYS_mremap;
}

ReadWord words_of(const Tracee& tracee) {
  return [&tracee](std::uint64_t address) { return tracee.read_word(address); };
}

[[noreturn]] void refuse_to_step(TracerTarget target, int code) {
  std::string text =
      fmt::format("cannot step {}: ptrace: {}", name_of(target), base::error_text(code));
  if (code == EPERM && kernel_setting("yama/ptrace_scope").value_or(0) > 0) {
    text +=
        ". With kernel.yama.ptrace_scope above 0 that needs CAP_SYS_PTRACE, or a target that has "
        "called prctl(PR_SET_PTRACER)";
  } else if (code == EPERM) {
    text += ". Is it another user's, or does a debugger have it?";
  }
  throw Error(text);
}

}  // namespace

Stepper::Stepper(const BranchRequest& request, StepLog& log)
    : request_(request),
      log_(log),
      code_reader_(request.options.within, Tracee::kBreakpoints, log),
      awaits_exec_(request.from_its_exec) {
  seize();
}

void Stepper::seize() {
  const TracerTarget target = request_.target;
  const bool is_whole = target.scope == TracerTarget::Scope::process;
  long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT;
  if (is_whole) options |= PTRACE_O_TRACECLONE;
  if (request_.with_children) options |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK;
  const auto process = std::make_shared<Process>(Process{process_of(target.id).value_or(0)});
  int refusal = ESRCH;
  // A thread that is not yet seized may start another meanwhile.
  for (std::size_t before = SIZE_MAX; std::exchange(before, threads_.size()) != threads_.size();) {
    for (const int tid : is_whole ? threads_of(target.id) : std::vector{target.id}) {
      if (threads_.contains(tid)) continue;
      if (::ptrace(PTRACE_SEIZE, tid, nullptr, options) == 0) {
        threads_.emplace(tid, Thread{Tracee(tid), process, Motion::free});
      } else {
        refusal = errno;
      }
    }
  }
  if (threads_.empty()) refuse_to_step(target, refusal);
}

Stepper::~Stepper() {
  for (auto& [tid, status] : early_) Tracee(tid).detach();
  for (const auto& [tid, thread] : threads_) thread.tracee.interrupt();
  while (!threads_.empty()) {
    int status = 0;
    const int tid = ::waitpid(-1, &status, __WALL);
    if (tid < 0 && errno != EINTR) return;
    if (tid > 0) let_go(tid, status);
  }
}

void Stepper::let_go(int tid, int status) {
  Thread& thread = threads_.try_emplace(tid, Thread{Tracee(tid), nullptr}).first->second;
  const int event = event_of(status);
  int signal = event == 0 && WSTOPSIG(status) != kSystemCallStop ? WSTOPSIG(status) : 0;
  if (WIFSTOPPED(status)) {
    if (event == PTRACE_EVENT_EXEC && thread.tracee.other_tid() != tid) {
      threads_.erase(thread.tracee.other_tid());
    }
    if (signal == SIGTRAP && is_own_trap(thread, thread.tracee.signal_code())) signal = 0;
    // The interruption has overtaken a trap, which would kill a thread that nobody traces.
    if (event == PTRACE_EVENT_STOP && thread.tracee.has_trap_pending()) {
      return thread.tracee.resume(PTRACE_CONT);
    }
    // A thread that is born now has no breakpoint, and is let go when this process ends.
    thread.tracee.detach(signal);
  }
  threads_.erase(tid);
}

void Stepper::set_running(bool running) {
  if (std::exchange(is_running_, running) || !running || awaits_exec_) return;
  for (const auto& [tid, thread] : threads_) {
    if (thread.motion == Motion::free) thread.tracee.interrupt();
  }
}

void Stepper::note_if_never_entered() {
  const std::string& name = request_.options.within;
  if (name.empty() || was_entered_ || awaits_exec_) return;
  log_.add_note(code_reader_.has_found_function()
                    ? fmt::format("the function '{}' was never entered; it may be inlined where "
                                  "it is called",
                                  name)
                    : fmt::format("no program or library had a function '{}': it may be "
                                  "inlined, stripped or spelled otherwise, as in 'db::query'",
                                  name));
}

bool Stepper::take_stop() {
  int status = 0;
  const int tid = ::waitpid(-1, &status, __WALL | WNOHANG);
  if (tid < 0 && errno == ECHILD) threads_.clear();
  if (tid > 0) handle(tid, status);
  return tid > 0;
}

void Stepper::handle(int tid, int status) {
  if (!WIFSTOPPED(status)) return forget(tid);
  if (event_of(status) == PTRACE_EVENT_EXEC) return on_exec(tid);
  if (event_of(status) == PTRACE_EVENT_EXIT) {
    // So the parent reaps it without waiting for this process.
    Tracee(tid).resume(PTRACE_DETACH);
    return forget(tid);
  }
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return void(early_[tid] = status);
  Thread& thread = found->second;
  if (event_of(status) != 0) return on_event(thread, event_of(status), WSTOPSIG(status));
  const auto registers = thread.tracee.registers();
  if (!registers) return;
  if (WSTOPSIG(status) == kSystemCallStop) return on_system_call(thread, *registers);
  on_signal(thread, *registers, WSTOPSIG(status));
}

void Stepper::forget(int tid) {
  early_.erase(tid);
  const auto found = threads_.find(tid);
  if (found == threads_.end()) return;
  if (found->second.is_named) log_.add_exit(found->second.ids());
  const int pid = found->second.process->pid;
  threads_.erase(found);
  // If it was killed in the middle of a fork, nothing will ever tell of its child.
  std::erase_if(early_, [&](const auto& entry) {
    const int parent = parent_of(entry.first).value_or(0);
    const bool is_orphan = process_of(entry.first) == entry.first &&
                           (parent == pid ? tid == pid : !threads_.contains(parent));
    if (is_orphan) Tracee(entry.first).detach();
    return is_orphan;
  });
}

void Stepper::on_event(Thread& thread, int event, int signal) {
  if (is_birth(event)) return on_birth(thread, event);
  // Stopped by job control, until SIGCONT.
  if (signal != SIGTRAP) return thread.tracee.resume(PTRACE_LISTEN);
  // A trap may be waiting behind this stop, and must find the motion that caused it.
  if (thread.motion != Motion::unplanned && thread.motion != Motion::free) {
    return move(thread, thread.motion);
  }
  if (const auto registers = thread.tracee.registers()) go_on(thread, *registers);
}

void Stepper::on_birth(Thread& parent, int event) {
  const int tid = parent.tracee.other_tid();
  const bool is_thread = event == PTRACE_EVENT_CLONE && process_of(tid) == parent.process->pid;
  // It may have been killed, and reported, before this.
  if (tid != 0 && process_of(tid)) {
    Thread child{Tracee(tid), is_thread ? parent.process : std::make_shared<Process>(Process{tid})};
    if (!is_thread) child.entry_stack = parent.entry_stack;
    threads_.insert_or_assign(tid, std::move(child));
  }
  move(parent, parent.motion);
  if (const auto early = early_.extract(tid)) handle(tid, early.mapped());
}

// The thread that called exec now has the id of its process, and is the only one.
void Stepper::on_exec(int tid) {
  if (const int former = Tracee(tid).other_tid(); former != tid) forget(former);
  awaits_exec_ = false;
  Thread fresh{Tracee(tid), std::make_shared<Process>(Process{tid})};
  Thread& thread = threads_.insert_or_assign(tid, std::move(fresh)).first->second;
  log_.add_name(thread.ids(), thread_name(tid, tid), /*by_exec=*/true);
  thread.is_named = true;
  move(thread, Motion::in_call);
}

void Stepper::on_system_call(Thread& thread, const Registers& registers) {
  if (thread.motion != Motion::in_call) {
    thread.last = {.address = registers.rip};
    thread.call_time = monotonic_now();
    thread.times_asleep = thread.tracee.times_asleep();
    return move(thread, Motion::in_call);
  }
  if (registers.orig_rax == SYS_rseq) thread.tracee.forget_sequence_area();
  if (may_map_code(registers.orig_rax)) thread.process->code.may_have_changed = true;
  if (thread.last.address != 0 && is_followed(thread)) {
    // This stop is one, and the event of a fork or a clone would be another.
    const bool is_clone = registers.orig_rax == SYS_clone || registers.orig_rax == SYS_clone3 ||
                          registers.orig_rax == SYS_fork;
    if (thread.tracee.times_asleep() > thread.times_asleep + (is_clone ? 2 : 1)) {
      log_.add_sleep(thread.ids(), thread.call_time);
    }
    constexpr std::uint64_t kCallSize = 2;
    if (registers.rip != thread.last.address) {
      log_branch(thread, {thread.last.address - kCallSize, registers.rip, BranchKind::signal});
      leave_if_outside(thread, registers);
    }
  }
  go_on(thread, registers);
}

bool Stepper::is_own_trap(const Thread& thread, int code) {
  if (code == TRAP_HWBKPT) return true;
  // The stop at the start of a handler has the signal's own number for a code.
  const bool is_of_a_step = code == TRAP_TRACE || code == TRAP_BRKPT || code == SIGTRAP;
  return is_of_a_step && (thread.motion == Motion::step || thread.motion == Motion::to_handler);
}

void Stepper::on_signal(Thread& thread, const Registers& registers, int signal) {
  const int code = thread.tracee.signal_code();
  if (signal == SIGTRAP && is_own_trap(thread, code)) {
    if (code == TRAP_HWBKPT) return on_breakpoint(thread, registers);
    if (thread.motion == Motion::to_handler) {
      log_branch(thread, {thread.last.address, registers.rip, BranchKind::signal});
      if (registers.rsp > thread.entry_stack) {
        // The handler's third argument is its context, also without SA_SIGINFO.
        const std::uint64_t stack = registers.rdx + offsetof(ucontext_t, uc_stack);
        thread.signal_stack = {
            thread.tracee.read_word(stack + offsetof(stack_t, ss_sp)).value_or(0),
            thread.tracee.read_word(stack + offsetof(stack_t, ss_size)).value_or(0)};
      }
    } else if (thread.last.has_branched_to(registers.rip)) {
      log_branch(thread, {thread.last.address, registers.rip, *thread.last.branch});
      leave_if_outside(thread, registers);
    }
    return go_on(thread, registers);
  }
  if (!is_followed(thread)) return set_free(thread, signal);
  if ((signal == SIGSEGV || signal == SIGBUS) && code == SI_KERNEL) on_fault(thread, registers);
  if (!thread.tracee.has_handler_for(signal)) return go_on(thread, registers, signal);
  thread.last = {.address = registers.rip};
  move(thread, Motion::to_handler, signal);
}

// A branch to an address that no page can have, such as 0x4141414141414141, faults before it lands.
void Stepper::on_fault(Thread& thread, const Registers& registers) {
  if (thread.motion != Motion::step || !thread.last.branch ||
      registers.rip != thread.last.address) {
    return;
  }
  CodeRoom room;
  const auto target =
      target_of(thread.tracee.read(registers.rip, room), registers, words_of(thread.tracee));
  if (target) log_branch(thread, {registers.rip, *target, *thread.last.branch});
}

void Stepper::on_breakpoint(Thread& thread, const Registers& registers) {
  MappedCode& code = thread.process->code;
  if (is_running_ && !is_followed(thread)) {
    code.may_have_changed = true;
    if (std::ranges::count(code.entries, registers.rip) != 0) {
      was_entered_ = true;
      thread.entry_stack = registers.rsp;
      thread.signal_stack = {};
      log_branch(thread, {direct_caller(registers, words_of(thread.tracee)), registers.rip,
                          BranchKind::call});
    }
  }
  go_on(thread, registers);
}

bool Stepper::is_followed(const Thread& thread) const {
  return is_running_ && !awaits_exec_ &&
         (request_.options.within.empty() || thread.entry_stack != 0);
}

// By the stack, and so also for an exception or a longjmp.
void Stepper::leave_if_outside(Thread& thread, const Registers& registers) {
  if (registers.rsp - thread.signal_stack.start < thread.signal_stack.size) return;
  thread.signal_stack = {};
  if (registers.rsp > thread.entry_stack) thread.entry_stack = 0;
}

void Stepper::go_on(Thread& thread, const Registers& registers, int signal) {
  if (!is_followed(thread)) return set_free(thread, signal);
  if (is_to_restart_call(registers)) return move(thread, Motion::to_branch, signal);
  CodeRoom room;
  const ByteView code = thread.tracee.read(registers.rip, room);
  thread.last = first_instruction(code, registers);
  const std::uint64_t end = end_of_straight_line(code, registers);
  if (break_after_sequence(thread, registers, end) ||
      (!thread.last.branch && thread.tracee.break_at({&end, 1}))) {
    return move(thread, Motion::to_branch, signal);
  }
  move(thread, Motion::step, signal);
}

bool Stepper::break_after_sequence(Thread& thread, const Registers& registers,
                                   std::uint64_t line_end) {
  std::vector exits = thread.process->sequences.exits_ahead(thread.tracee, registers, line_end);
  if (exits.empty()) return false;
  log_.add_note("branches inside restartable sequences are left out, since a stop aborts them");
  if (exits.size() > Tracee::kBreakpoints) {
    log_.add_note(
        "a restartable sequence has more ways out than there are debug registers, so the branches "
        "after it may be missing up to the next system call");
    exits.resize(Tracee::kBreakpoints);
  }
  return thread.tracee.break_at(exits);
}

void Stepper::set_free(Thread& thread, int signal) {
  thread.entry_stack = 0;
  thread.tracee.forget_sequence_area();
  if (!is_running_ || awaits_exec_) {
    thread.tracee.break_at({});
  } else {
    read_mappings(thread);
    if (!thread.tracee.break_at(thread.process->code.breakpoints) && errno != ESRCH) {
      log_.add_note("no debug register is free, so the function's entry can't be caught");
    }
  }
  move(thread, Motion::free, signal);
}

void Stepper::move(Thread& thread, Motion motion, int signal) {
  thread.motion = motion;
  const bool is_step = motion == Motion::step || motion == Motion::to_handler;
  const bool is_free = motion == Motion::free || motion == Motion::unplanned;
  thread.tracee.resume(is_step   ? PTRACE_SINGLESTEP
                       : is_free ? PTRACE_CONT
                                 : PTRACE_SYSCALL,
                       signal);
}

void Stepper::log_branch(Thread& thread, const PerfBranch& branch) {
  if (!is_running_) return;
  if (!std::exchange(thread.is_named, true)) {
    const auto [pid, tid] = thread.ids();
    log_.add_name({pid, pid}, thread_name(pid, pid), /*by_exec=*/false);
    log_.add_name({pid, tid}, thread_name(pid, tid), /*by_exec=*/false);
  }
  // A thread that is not followed may have mapped it.
  if (!thread.process->code.holds(branch.to)) thread.process->code.may_have_changed = true;
  read_mappings(thread);
  log_.add_branch(thread.ids(), branch);
}

void Stepper::read_mappings(Thread& thread) {
  if (!code_reader_.refresh(thread.ids(), thread.process->code)) return;
  for (const auto& [tid, other] : threads_) {
    if (&other != &thread && other.process == thread.process && other.motion == Motion::free) {
      other.tracee.interrupt();
    }
  }
}

}  // namespace lookback::sources
#endif
