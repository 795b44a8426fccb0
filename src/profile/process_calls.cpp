// The wrappers of calls that wait for the clock, a signal, a child or a queue of the kernel.
#include <mqueue.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "preload/next.hpp"
#include "profile/interruptions.hpp"
#include "profile/waits.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
namespace lookback::profile {

using ring::call_named;

namespace {

Target child(pid_t pid) { return pid > 0 ? Target::descriptor(pid) : Target::none(); }

constexpr auto kJudgeChild = [](pid_t ended, Target& target) {
  if (ended > 0) target = child(ended);
  return ended < 0 ? errno : 0;
};

// For the calls that tell how much of their time is left.
template <class Sleep, class IsInterrupted>
[[gnu::always_inline]] inline int sleep_for(const timespec* time, timespec* left, Sleep sleep,
                                            IsInterrupted is_interrupted) {
  timespec own{};
  timespec* const rest = left != nullptr ? left : &own;
  return despite_samples([=] { return sleep(time, rest); }, [=] { return sleep(rest, rest); },
                         nullptr, is_interrupted);
}

}  // namespace

LOOKBACK_INTERPOSE unsigned sleep(unsigned seconds) {
  const auto next = LOOKBACK_NEXT(sleep);
  const Countdown countdown(true);
  const auto again = [&] {
    return next(static_cast<unsigned>(countdown.left_of(std::chrono::seconds(seconds))));
  };
  // In its last second, an interrupted sleep returns 0 too.
  const auto is_interrupted = [](unsigned /*left*/) { return errno == EINTR; };
  return wait_in(
      call_named("sleep"), Target::none(),
      [&] {
        return despite_samples([=] { return next(seconds); }, again, nullptr, is_interrupted);
      },
      [](unsigned left, Target& /*target*/) { return left != 0 ? EINTR : 0; });
}

LOOKBACK_INTERPOSE int usleep(useconds_t microseconds) {
  const auto next = LOOKBACK_NEXT(usleep);
  const Countdown countdown(true);
  const auto again = [&] {
    return next(
        static_cast<useconds_t>(countdown.left_of(std::chrono::microseconds(microseconds))));
  };
  return wait_in(call_named("usleep"), Target::none(),
                 [&] { return despite_samples([=] { return next(microseconds); }, again); });
}

LOOKBACK_INTERPOSE int nanosleep(const timespec* time, timespec* left) {
  return wait_in(call_named("nanosleep"), Target::none(),
                 [=] { return sleep_for(time, left, LOOKBACK_NEXT(nanosleep), kFailedWithEintr); });
}

LOOKBACK_INTERPOSE int thrd_sleep(const timespec* time, timespec* left) {
  return wait_in(call_named("nanosleep"), Target::none(), [=] {
    return sleep_for(time, left, LOOKBACK_NEXT(thrd_sleep),
                     [](int result) { return result == -1; });
  });
}

LOOKBACK_INTERPOSE int clock_nanosleep(clockid_t clock, int flags, const timespec* time,
                                       timespec* left) {
  const auto sleep = [=](const timespec* length, timespec* rest) {
    return LOOKBACK_NEXT(clock_nanosleep)(clock, flags,
                                          (flags & TIMER_ABSTIME) != 0 ? time : length, rest);
  };
  return wait_in(
      call_named("clock_nanosleep"), Target::none(),
      [=] { return sleep_for(time, left, sleep, [](int result) { return result == EINTR; }); },
      kReturnsError);
}

LOOKBACK_INTERPOSE int pause() {
  return wait_in(call_named("pause"), Target::none(),
                 [] { return despite_samples(LOOKBACK_NEXT(pause)); });
}

LOOKBACK_INTERPOSE int sigsuspend(const sigset_t* mask) {
  const auto call = [=] { return LOOKBACK_NEXT(sigsuspend)(mask); };
  return wait_in(call_named("sigsuspend"), Target::none(),
                 [=] { return despite_samples(call, call, mask); });
}

LOOKBACK_INTERPOSE int sigwait(const sigset_t* set, int* signal) {
  return wait_in(
      call_named("sigwait"), Target::none(), [=] { return LOOKBACK_NEXT(sigwait)(set, signal); },
      kReturnsError);
}

LOOKBACK_INTERPOSE int sigwaitinfo(const sigset_t* set, siginfo_t* info) {
  return wait_in(call_named("sigwait"), Target::none(),
                 [=] { return LOOKBACK_NEXT(sigwaitinfo)(set, info); });
}

LOOKBACK_INTERPOSE int sigtimedwait(const sigset_t* set, siginfo_t* info, const timespec* timeout) {
  return wait_in(call_named("sigwait"), Target::none(),
                 [=] { return LOOKBACK_NEXT(sigtimedwait)(set, info, timeout); });
}

LOOKBACK_INTERPOSE pid_t wait(int* status) {
  return wait_in(
      call_named("waitpid"), Target::none(), [=] { return LOOKBACK_NEXT(wait)(status); },
      kJudgeChild);
}

LOOKBACK_INTERPOSE pid_t waitpid(pid_t pid, int* status, int options) {
  const auto next = LOOKBACK_NEXT(waitpid);
  if ((options & WNOHANG) != 0) return next(pid, status, options);
  return wait_in(
      call_named("waitpid"), child(pid), [=] { return next(pid, status, options); }, kJudgeChild);
}

LOOKBACK_INTERPOSE pid_t wait3(int* status, int options, rusage* usage) noexcept {
  const auto next = LOOKBACK_NEXT(wait3);
  if ((options & WNOHANG) != 0) return next(status, options, usage);
  return wait_in(
      call_named("waitpid"), Target::none(), [=] { return next(status, options, usage); },
      kJudgeChild);
}

LOOKBACK_INTERPOSE pid_t wait4(pid_t pid, int* status, int options, rusage* usage) noexcept {
  const auto next = LOOKBACK_NEXT(wait4);
  if ((options & WNOHANG) != 0) return next(pid, status, options, usage);
  return wait_in(
      call_named("waitpid"), child(pid), [=] { return next(pid, status, options, usage); },
      kJudgeChild);
}

LOOKBACK_INTERPOSE int waitid(idtype_t type, id_t id, siginfo_t* info, int options) {
  const auto next = LOOKBACK_NEXT(waitid);
  if ((options & WNOHANG) != 0) return next(type, id, info, options);
  return wait_in(call_named("waitpid"), child(type == P_PID ? static_cast<pid_t>(id) : 0),
                 [=] { return next(type, id, info, options); });
}

// The command line may hold a password, and is not recorded.
LOOKBACK_INTERPOSE int system(const char* command) {
  return wait_in(call_named("system"), Target::none(),
                 [=] { return LOOKBACK_NEXT(system)(command); });
}

LOOKBACK_INTERPOSE int pclose(FILE* file) {
  return wait_in(call_named("pclose"), Target::none(), [=] { return LOOKBACK_NEXT(pclose)(file); });
}

LOOKBACK_INTERPOSE int semop(int id, sembuf* operations, size_t count) noexcept {
  return wait_in(call_named("semop"), Target::none(),
                 [=] { return LOOKBACK_NEXT(semop)(id, operations, count); });
}

LOOKBACK_INTERPOSE int semtimedop(int id, sembuf* operations, size_t count,
                                  const timespec* timeout) noexcept {
  return wait_in(call_named("semop"), Target::none(),
                 [=] { return LOOKBACK_NEXT(semtimedop)(id, operations, count, timeout); });
}

LOOKBACK_INTERPOSE ssize_t msgrcv(int id, void* to, size_t size, long type, int flags) {
  const auto call = [=] { return LOOKBACK_NEXT(msgrcv)(id, to, size, type, flags); };
  return wait_in(call_named("msgrcv"), Target::none(), [=] { return despite_samples(call); });
}

LOOKBACK_INTERPOSE int msgsnd(int id, const void* from, size_t size, int flags) {
  const auto call = [=] { return LOOKBACK_NEXT(msgsnd)(id, from, size, flags); };
  return wait_in(call_named("msgsnd"), Target::none(), [=] { return despite_samples(call); });
}

LOOKBACK_INTERPOSE ssize_t mq_receive(mqd_t fd, char* to, size_t size, unsigned* priority) {
  return wait_in(call_named("mq_receive"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(mq_receive)(fd, to, size, priority); });
}

LOOKBACK_INTERPOSE ssize_t mq_timedreceive(mqd_t fd, char* to, size_t size, unsigned* priority,
                                           const timespec* until) {
  return wait_in(call_named("mq_receive"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(mq_timedreceive)(fd, to, size, priority, until); });
}

LOOKBACK_INTERPOSE int mq_send(mqd_t fd, const char* from, size_t size, unsigned priority) {
  return wait_in(call_named("mq_send"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(mq_send)(fd, from, size, priority); });
}

LOOKBACK_INTERPOSE int mq_timedsend(mqd_t fd, const char* from, size_t size, unsigned priority,
                                    const timespec* until) {
  return wait_in(call_named("mq_send"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(mq_timedsend)(fd, from, size, priority, until); });
}

}  // namespace lookback::profile
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
