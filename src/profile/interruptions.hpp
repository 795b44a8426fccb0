// Keeps a sample from ending a sleep, a poll or the like with EINTR.
//
// A sample that comes due as a thread enters the kernel waits until the thread leaves it. If a stop
// or a debugger wakes the thread, the kernel would restart its call unseen. But some calls are
// never restarted once a handler has run, so their wrappers do it.
#pragma once

#include <cerrno>
#include <csignal>

#include "profile/library.hpp"

namespace lookback::profile {

// A handler may have removed itself by the time that anybody asks, so each one is remembered.
void note_handler(int signal, sighandler_t handler) noexcept;

// Whether a signal could have interrupted this thread under `mask`, or under its own if that is
// null. It can't be known whether one did, and to sleep on after SIGTERM is worse than an EINTR.
bool could_be_interrupted(const sigset_t* mask) noexcept;

// What is left of a call's time-out.
class Countdown {
 public:
  explicit Countdown(bool is_timed) noexcept
      : start_(is_timed ? ring::read_clock() : ring::Nanos()) {}

  [[nodiscard]] timespec left_of(timespec whole) const noexcept;

  // Rounded up. A negative time-out means none, and stays.
  template <class Unit>
  [[nodiscard]] typename Unit::rep left_of(Unit whole) const noexcept {
    if (whole < Unit()) return whole.count();
    return std::max(whole - std::chrono::floor<Unit>(ring::read_clock() - start_), Unit()).count();
  }

 private:
  ring::Nanos start_;
};

inline constexpr auto kFailedWithEintr = [](auto result) { return result < 0 && errno == EINTR; };

// `again` makes the call for what is left of its time. Only by then is it known that the program's
// pointers are good.
template <class First, class Again, class IsInterrupted = decltype(kFailedWithEintr)>
[[gnu::always_inline]] inline auto despite_samples(First first, Again again,
                                                   const sigset_t* mask = nullptr,
                                                   IsInterrupted is_interrupted = {}) {
  const int error = errno;
  std::uint32_t samples = this_thread.samples;
  auto result = first();
  while (samples != this_thread.samples && is_interrupted(result) && !could_be_interrupted(mask))
    [[unlikely]] {
      samples = this_thread.samples;
      errno = error;
      result = again();
    }
  return result;
}

template <class Call>
[[gnu::always_inline]] inline auto despite_samples(Call call) {
  return despite_samples(call, call);
}

// For ppoll() and pselect(), whose time-out may be null.
template <class Call>
[[gnu::always_inline]] inline int despite_samples_within(const timespec* timeout,
                                                         const sigset_t* mask, Call call) {
  const Countdown countdown(timeout != nullptr);
  const auto again = [&] {
    if (timeout == nullptr) return call(nullptr);
    const timespec left = countdown.left_of(*timeout);
    return call(&left);
  };
  return despite_samples([&] { return call(timeout); }, again, mask);
}

}  // namespace lookback::profile
