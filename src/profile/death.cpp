// The library's handler stays in front, and sigaction() and signal() keep the program's own action
// for it to pass the signal on to.
//
// A signal that the program handles need not be a crash: a JVM takes thousands. So it is recorded
// only when the process is about to end by it. That is when the default action comes, or when the
// handler exits. If the handler ends by raising a signal, the one that it was handling is recorded.
#include "profile/death.hpp"

#include <cstdlib>

#include "preload/next.hpp"
#include "profile/interruptions.hpp"
#include "profile/library.hpp"
#include "profile/unwinder.hpp"
#include "runtime/fatal_signals.hpp"

namespace lookback::profile {
namespace {

using Action = struct sigaction;
using Handler = void (*)(int, siginfo_t*, void*);
using runtime::kFatalSignals;

// A signal that the program's handler is running for. It is in the frame of the library's.
struct Handled {
  siginfo_t info;
  Registers registers;
};

struct ProgramsAction {
  std::atomic<sighandler_t> handler;
  std::atomic<int> flags;
  sigset_t mask;
};

constinit ProgramsAction programs_actions[std::size(kFatalSignals)]{};
constinit std::atomic<bool> is_installed{false};
constinit std::atomic<bool> has_died{false};

// The number of fatal signals, for any other.
std::size_t index_of(int signal) noexcept {
  return static_cast<std::size_t>(
      std::ranges::find(kFatalSignals, signal, &runtime::FatalSignal::number) - kFatalSignals);
}

ProgramsAction& programs_action(int fatal_signal) noexcept {
  return programs_actions[index_of(fatal_signal) % std::size(kFatalSignals)];
}

int change_action(int signal, const Action* fresh, Action* old) noexcept {
  return LOOKBACK_NEXT(sigaction)(signal, fresh, old);
}

// The stack pointer may be what is wrong, so none of the stack is taken for granted.
[[gnu::noinline]] void record_death(const Handled& fatal) noexcept {
  if (!is_own_process() || !attach() || !this_thread.profile->is_on(ring::Part::crash) ||
      has_died.exchange(true)) {
    return;
  }
  ring::Header& header = *present_header();
  header.profile.fatal_signal.store(static_cast<std::uint8_t>(fatal.info.si_signo));
  header.ending.store(ring::Ending::crash);
  const bool has_address = fatal.info.si_code > 0 && fatal.info.si_code != SI_KERNEL;
  const ring::DeathHead head{
      has_address ? reinterpret_cast<std::uintptr_t>(fatal.info.si_addr) : ring::kNoTarget,
      fatal.info.si_signo, fatal.info.si_code};
  const Stack stack(fatal.registers.after_wild_call(), Readable());
  host().write({ring::Evidence::death,
                bytes_of(head),
                {},
                stack.addresses(),
                stack.modules(),
                &this_thread.slot->name});
}

void on_fatal_signal(int signal, siginfo_t* info, void* context);

// A handler may have left by longjmp long ago.
const Handled* signal_being_handled() noexcept {
  const auto* const handled = static_cast<const Handled*>(this_thread.handled_signal);
  return handled != nullptr && !is_confined() &&
                 is_inside_frame(reinterpret_cast<std::uintptr_t>(handled),
                                 reinterpret_cast<std::uintptr_t>(on_fatal_signal))
             ? handled
             : nullptr;
}

// When its handler returns, abort() restores the default action without any wrapper seeing it.
[[gnu::noinline]] bool comes_from_abort(const Handled& signal) noexcept {
  if (signal.info.si_signo != SIGABRT || signal.info.si_code != SI_TKILL || is_confined() ||
      !attach()) {
    return false;
  }
  const auto libcs_abort = reinterpret_cast<std::uintptr_t>(LOOKBACK_NEXT(abort));
  const Stack stack(signal.registers, Readable());
  return std::ranges::any_of(stack.addresses(), [libcs_abort](std::uint64_t address) {
    return address != 0 && function_at(address - 1) == libcs_abort;
  });
}

// The program's handler gets the mask and the stack that it asked for.
int install(int signal, const Action& programs) noexcept {
  ProgramsAction& kept = programs_action(signal);
  kept.mask = programs.sa_mask;
  kept.flags.store(programs.sa_flags);
  kept.handler.store(programs.sa_handler);
  if (programs.sa_handler == SIG_IGN) return change_action(signal, &programs, nullptr);
  Action own = programs;
  own.sa_sigaction = on_fatal_signal;
  own.sa_flags = (programs.sa_flags & ~static_cast<int>(SA_RESETHAND)) | SA_SIGINFO;
  if (programs.sa_handler == SIG_DFL) {
    own.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
    sigfillset(&own.sa_mask);
  }
  return change_action(signal, &own, nullptr);
}

// What the program would see without this library.
int read_programs_action(int signal, Action& action) noexcept {
  if (change_action(signal, nullptr, &action) != 0) return -1;
  if (action.sa_sigaction != on_fatal_signal) return 0;
  const ProgramsAction& kept = programs_action(signal);
  action.sa_handler = kept.handler.load();
  action.sa_flags = kept.flags.load();
  action.sa_mask = kept.mask;
  return 0;
}

[[gnu::noinline]] void die(const Handled& signal, siginfo_t* info) noexcept {
  const ring::KeepErrno keep;
  // The kernel drops a signal that is sent to the first process of a namespace and isn't handled.
  if (info->si_code <= 0 && getpid() == 1 && !comes_from_abort(signal)) return;
  const Handled* const first = signal_being_handled();
  record_death(first != nullptr ? *first : signal);
  const Action by_default{};
  change_action(info->si_signo, &by_default, nullptr);
  runtime::repeat_signal(info->si_signo, info);
}

[[gnu::noinline]] void reset_to_default(int signal) noexcept {
  const ring::KeepErrno keep;
  const Action by_default{};
  is_own_process() ? install(signal, by_default) : change_action(signal, &by_default, nullptr);
}

// It isn't noexcept, since the program's handler may throw.
void on_fatal_signal(int signal, siginfo_t* info, void* context) {
  Handled handled{*info, Registers::of(*static_cast<const ucontext_t*>(context))};
  const ProgramsAction& programs = programs_action(signal);
  const sighandler_t handler = programs.handler.load();
  if (handler == SIG_DFL) return die(handled, info);
  if (handler == SIG_IGN) return;
  if ((programs.flags.load() & static_cast<int>(SA_RESETHAND)) != 0) reset_to_default(signal);
  void* const outer = this_thread.handled_signal;
  if (signal != SIGABRT || signal_being_handled() == nullptr) this_thread.handled_signal = &handled;
  // A handler of one argument ignores the others.
  reinterpret_cast<Handler>(reinterpret_cast<void (*)()>(handler))(signal, info, context);
  this_thread.handled_signal = outer;
  const ring::KeepErrno keep;
  sigset_t pending;
  // A handler that raises its signal again finds it blocked until it has returned.
  const bool is_raised_again = programs.handler.load() == SIG_DFL && sigpending(&pending) == 0 &&
                               sigismember(&pending, signal) == 1;
  if (is_raised_again || comes_from_abort(handled)) {
    const Handled* const first = signal_being_handled();
    record_death(first != nullptr ? *first : handled);
  }
}

bool is_intercepted(int signal) noexcept {
  return is_installed.load() && runtime::is_fatal(signal);
}

int change_programs_action(int signal, const Action* fresh, Action* old) noexcept {
  Action before{};
  if (read_programs_action(signal, before) != 0) return -1;
  if (fresh != nullptr) {
    // Whoever has learnt of the library's handler from the kernel may be putting it back.
    const bool is_passed_on = fresh->sa_sigaction == on_fatal_signal || !is_own_process();
    if ((is_passed_on ? change_action(signal, fresh, nullptr) : install(signal, *fresh)) != 0)
      return -1;
  }
  if (old != nullptr) *old = before;
  return 0;
}

sighandler_t change_programs_handler(int signal, sighandler_t handler, int flags) noexcept {
  Action action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  if ((flags & SA_NODEFER) == 0) sigaddset(&action.sa_mask, signal);
  Action old{};
  return change_programs_action(signal, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

}  // namespace

void install_crash_handlers() noexcept {
  if (is_installed.exchange(true)) return;
  for (const runtime::FatalSignal& signal : kFatalSignals) {
    if (Action programs{}; read_programs_action(signal.number, programs) == 0)
      install(signal.number, programs);
  }
}

void remove_crash_handlers() noexcept {
  if (!is_installed.exchange(false)) return;
  for (const runtime::FatalSignal& signal : kFatalSignals) {
    if (Action programs{}; read_programs_action(signal.number, programs) == 0)
      change_action(signal.number, &programs, nullptr);
  }
}

void record_death_if_in_handler() noexcept {
  const ring::KeepErrno keep;
  if (const Handled* const handled = signal_being_handled()) record_death(*handled);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)

LOOKBACK_INTERPOSE int sigaction(int signal, const Action* fresh, Action* old) noexcept {
  if (fresh != nullptr) note_handler(signal, fresh->sa_handler);
  return is_intercepted(signal) ? change_programs_action(signal, fresh, old)
                                : change_action(signal, fresh, old);
}

LOOKBACK_INTERPOSE sighandler_t signal(int number, sighandler_t handler) noexcept {
  note_handler(number, handler);
  return is_intercepted(number) && handler != SIG_ERR
             ? change_programs_handler(number, handler, SA_RESTART)
             : LOOKBACK_NEXT(signal)(number, handler);
}

// This is signal() in a program that is compiled as strict ISO C.
LOOKBACK_INTERPOSE sighandler_t __sysv_signal(int number, sighandler_t handler) noexcept {
  note_handler(number, handler);
  return is_intercepted(number) && handler != SIG_ERR
             ? change_programs_handler(number, handler, static_cast<int>(SA_RESETHAND | SA_NODEFER))
             : LOOKBACK_NEXT(__sysv_signal)(number, handler);
}

LOOKBACK_INTERPOSE sighandler_t sysv_signal(int number, sighandler_t handler) noexcept {
  return __sysv_signal(number, handler);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)

}  // namespace lookback::profile
