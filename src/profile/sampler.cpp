// The kernel looks at a CPU clock's timer only while its thread runs, and sends the signal as the
// thread returns to user space. So a sample wakes no thread; interruptions.hpp has the one case
// in which it could still end a system call.
#include "profile/sampler.hpp"

#include <sys/utsname.h>

#include "filter/quantity.hpp"
#include "preload/next.hpp"
#include "profile/library.hpp"
#include "profile/unwinder.hpp"
#include "runtime/system.hpp"

// NOLINTBEGIN(readability-identifier-naming): the names of the sanitizers and of libc
extern "C" [[gnu::weak, gnu::visibility("default")]] void __tsan_init();
extern "C" [[gnu::weak, gnu::visibility("default")]] void __msan_init();
// It is in glibc from 2.32 on.
extern "C" [[gnu::weak, gnu::visibility("default")]] char __libc_single_threaded;
// NOLINTEND(readability-identifier-naming)

namespace lookback::profile {
namespace {

using Handler = void (*)(int, siginfo_t*, void*);

// The kernel's own struct sigaction, since glibc's function refuses this signal.
struct KernelAction {
  Handler handler;
  unsigned long flags;
  void (*restorer)();
  std::uint64_t mask;
};

constexpr int kStarting = -1;                   // in ThreadEntry::timer
constinit std::atomic<std::int64_t> period{0};  // in nanoseconds; 0 while nothing is sampled
constinit std::atomic<Handler> libcs_handler{nullptr};

long change_action(int signal, const KernelAction* fresh, KernelAction* old) noexcept {
  return LOOKBACK_NEXT(syscall)(SYS_rt_sigaction, signal, fresh, old, sizeof fresh->mask);
}

void on_signal(int signal, siginfo_t* info, void* context) noexcept {
  if (info->si_code != SI_TIMER) {
    if (const Handler handler = libcs_handler.load()) handler(signal, info, context);
    return;
  }
  ++this_thread.samples;
  const ring::KeepErrno keep;
  if (!attach()) return;
  const ThreadState& thread = this_thread;
  if (!thread.profile->is_on(ring::Part::samples)) return apply_parts();
  const Registers registers = Registers::of(*static_cast<const ucontext_t*>(context));
  const Stack stack(registers, Readable::stack_from(registers.sp));
  // The thread has left a blocking call by longjmp.
  if (!stack.starts_in_library() && !stack.is_inside_wrapper() && stack.addresses().back() != 0)
    thread.slot->since.store(ring::ThreadSlot::kNotWaiting, std::memory_order_relaxed);
  // Timers are looked at once a tick, so one signal may stand for several periods.
  const ring::SampleHead head{ring::Nanos(period.load() * (1 + std::max(info->si_overrun, 0)))};
  host().write({ring::Evidence::sample,
                bytes_of(head),
                {},
                stack.addresses(),
                stack.modules(),
                &thread.slot->name});
}

// glibc installs its own handler when the first thread is created, and that ignores a timer's
// signal. So a thread looks again as it starts, until that has happened.
bool install_handler() noexcept {
  static constinit std::atomic<bool> is_final{false};
  if (is_final.load(std::memory_order_relaxed)) return true;
  KernelAction action{};
  if (change_action(kSampleSignal, nullptr, &action) != 0) return false;
  if (action.handler == on_signal) {
    is_final.store(libcs_handler.load() != nullptr, std::memory_order_relaxed);
    return true;
  }
  if ((action.flags & SA_SIGINFO) != 0) {
    libcs_handler.store(action.handler);
  } else {
    // Only glibc knows its trampoline, and puts it in any action that it installs.
    struct sigaction unchanged {};
    const auto through_libc = LOOKBACK_NEXT(sigaction);
    if (through_libc(SIGSTKFLT, nullptr, &unchanged) != 0 ||
        through_libc(SIGSTKFLT, &unchanged, nullptr) != 0 ||
        change_action(SIGSTKFLT, nullptr, &action) != 0) {
      return false;
    }
  }
  constexpr unsigned long kHasRestorer = 0x0400'0000;
  action = {on_signal, (action.flags & kHasRestorer) | SA_SIGINFO | SA_RESTART | SA_ONSTACK,
            action.restorer, UINT64_MAX};
  return change_action(kSampleSignal, &action, nullptr) == 0;
}

bool start_timer(std::uint32_t tid, std::int64_t every, int& timer) noexcept {
  // The kernel defines a thread's CPU clock as its inverted id, above three bits of flags.
  const auto clock = static_cast<clockid_t>(~tid << 3 | 6);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = kSampleSignal;
  event._sigev_un._tid = static_cast<pid_t>(tid);
  if (syscall(SYS_timer_create, clock, &event, &timer) != 0) return false;
  // With a whole first period, a short-lived thread would never be sampled.
  const auto first = static_cast<std::int64_t>(
      (tid * std::uint64_t{0x9E37'79B9'7F4A'7C15} >> 32) % static_cast<std::uint64_t>(every) + 1);
  const itimerspec times{ring::timespec_of(ring::Nanos(every)),
                         ring::timespec_of(ring::Nanos(first))};
  if (syscall(SYS_timer_settime, timer, 0, &times, nullptr) == 0) return true;
  syscall(SYS_timer_delete, timer);
  return false;
}

void start_sampling(ThreadEntry& thread) noexcept {
  const std::int64_t every = period.load();
  const std::uint32_t tid = thread.tid.load();
  int state = 0;
  if (every == 0 || tid == 0 || !thread.is_sampleable.load() ||
      !thread.timer.compare_exchange_strong(state, kStarting)) {
    return;
  }
  int timer = 0;
  const bool is_running = install_handler() && start_timer(tid, every, timer);
  // A thread that has just ended has no clock.
  if (!is_running && errno != EINVAL && errno != ESRCH)
    note_obstacle(ring::Part::samples, ring::Obstacle::refused);
  state = kStarting;
  // Somebody may have stopped it meanwhile.
  if (!thread.timer.compare_exchange_strong(state, is_running ? timer + 1 : 0) && is_running)
    syscall(SYS_timer_delete, timer);
}

// Before these versions the signal was sent from the tick itself, also inside a system call.
bool has_timers_that_wait_for_user_space() noexcept {
#if defined(__x86_64__)
  constexpr std::uint64_t kFirstMinor = 10;
#else
  constexpr std::uint64_t kFirstMinor = 16;
#endif
  utsname system{};
  uname(&system);
  std::string_view release = system.release;
  const auto major = filter::parse_size(filter::take_while(release, filter::is_digit));
  filter::take(release, '.');
  const auto minor = filter::parse_size(filter::take_while(release, filter::is_digit));
  return major > 5U || (major == 5U && minor >= kFirstMinor);
}

}  // namespace

void check_whether_sampling_is_safe() noexcept {
  if (&__tsan_init != nullptr || &__msan_init != nullptr)
    switch_off(ring::Part::samples, ring::Obstacle::sanitizer);
  if (!has_timers_that_wait_for_user_space())
    switch_off(ring::Part::samples, ring::Obstacle::old_kernel);
}

void set_sample_rate(std::uint32_t hertz) noexcept {
  const std::int64_t every = hertz != 0 ? 1'000'000'000 / hertz : 0;
  if (period.exchange(every) == every) return;
  for (std::uint32_t index = 0; index < entries_used(); ++index) {
    if (ThreadEntry* const thread = entry_at(index)) {
      stop_sampling(*thread);
      start_sampling(*thread);
    }
  }
}

void keep_sample_handler() noexcept {
  static constinit std::atomic<bool> is_settled{false};
  if (is_settled.load(std::memory_order_relaxed) || period.load() == 0 ||
      &__libc_single_threaded == nullptr || __libc_single_threaded != 0 || !is_own_process() ||
      is_settled.exchange(true)) {
    return;
  }
  const ring::KeepErrno keep;
  install_handler();
}

void start_sampling_this_thread() noexcept {
  if (this_thread.index != ThreadState::kNoIndex) start_sampling(entry_of_this_thread());
}

void stop_sampling(ThreadEntry& thread) noexcept {
  if (const int timer = thread.timer.exchange(0); timer > 0) syscall(SYS_timer_delete, timer - 1);
}

}  // namespace lookback::profile
