#pragma once

#include <csignal>
#include <future>
#include <thread>
#include <utility>

namespace lookback::base {

// Starts a thread that leaves signals to the others, except those that its own faults raise.
//
// It returns once the thread runs. A thread allocates while it starts, and a process that was
// forked just then would inherit a locked heap from an allocator without fork handlers, such as
// AddressSanitizer's, and hang.
template <class Function>
std::thread start_thread(Function function) {
  // A new thread starts with its creator's mask, so it is never open to a signal.
  struct Blocked {
    Blocked() {
      sigset_t most;
      sigfillset(&most);
      for (const int fault : {SIGBUS, SIGSEGV, SIGFPE, SIGILL}) sigdelset(&most, fault);
      ::pthread_sigmask(SIG_SETMASK, &most, &before);
    }
    ~Blocked() { ::pthread_sigmask(SIG_SETMASK, &before, nullptr); }
    sigset_t before{};
  } const blocked;
  std::promise<void> started;
  const std::future<void> start = started.get_future();
  std::thread thread([started = std::move(started), function = std::move(function)]() mutable {
    started.set_value();
    function();
  });
  start.wait();
  return thread;
}

}  // namespace lookback::base
