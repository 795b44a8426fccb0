#include "profile/interruptions.hpp"

#include "preload/next.hpp"
#include "runtime/fatal_signals.hpp"

namespace lookback::profile {
namespace {

constinit std::atomic<bool> was_ever_handled[NSIG]{};

bool is_function(sighandler_t handler) noexcept { return handler != SIG_DFL && handler != SIG_IGN; }

// The kernel also knows of handlers that passed no wrapper. Those of fatal signals are the
// library's.
bool has_had_handler(int signal) noexcept {
  if (was_ever_handled[signal].load()) return true;
  struct sigaction action {};
  return !runtime::is_fatal(signal) && LOOKBACK_NEXT(sigaction)(signal, nullptr, &action) == 0 &&
         is_function(action.sa_handler);
}

}  // namespace

void note_handler(int signal, sighandler_t handler) noexcept {
  if (signal > 0 && signal < NSIG && is_function(handler)) was_ever_handled[signal].store(true);
}

bool could_be_interrupted(const sigset_t* mask) noexcept {
  const ring::KeepErrno keep;
  sigset_t own;
  if (is_confined() || (mask == nullptr && pthread_sigmask(SIG_BLOCK, nullptr, &own) != 0))
    return true;
  for (int signal = 1; signal < NSIG; ++signal) {
    if (sigismember(mask != nullptr ? mask : &own, signal) == 0 && has_had_handler(signal))
      return true;
  }
  return false;
}

timespec Countdown::left_of(timespec whole) const noexcept {
  // Programs ask for more seconds than nanoseconds can count, to mean no end.
  const timespec gone = ring::timespec_of(ring::read_clock() - start_);
  timespec left{whole.tv_sec - gone.tv_sec, whole.tv_nsec - gone.tv_nsec};
  if (left.tv_nsec < 0) left = {left.tv_sec - 1, left.tv_nsec + std::nano::den};
  return left.tv_sec < 0 ? timespec{} : left;
}

}  // namespace lookback::profile
