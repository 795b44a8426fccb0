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

}  // namespace

LOOKBACK_INTERPOSE unsigned sleep(unsigned seconds) {
  return wait_in(
      call_named("sleep"), Target::none(), [=] { return LOOKBACK_NEXT(sleep)(seconds); },
      [](unsigned left, Target& /*target*/) { return left != 0 ? EINTR : 0; });
}

LOOKBACK_INTERPOSE int usleep(useconds_t microseconds) {
  return wait_in(call_named("usleep"), Target::none(),
                 [=] { return LOOKBACK_NEXT(usleep)(microseconds); });
}

LOOKBACK_INTERPOSE int nanosleep(const timespec* time, timespec* left) {
  return wait_in(call_named("nanosleep"), Target::none(),
                 [=] { return LOOKBACK_NEXT(nanosleep)(time, left); });
}

LOOKBACK_INTERPOSE int thrd_sleep(const timespec* time, timespec* left) {
  return wait_in(call_named("nanosleep"), Target::none(),
                 [=] { return LOOKBACK_NEXT(thrd_sleep)(time, left); });
}

LOOKBACK_INTERPOSE int clock_nanosleep(clockid_t clock, int flags, const timespec* time,
                                       timespec* left) {
  return wait_in(
      call_named("clock_nanosleep"), Target::none(),
      [=] { return LOOKBACK_NEXT(clock_nanosleep)(clock, flags, time, left); }, kReturnsError);
}

LOOKBACK_INTERPOSE int pause() {
  return wait_in(call_named("pause"), Target::none(), [=] { return LOOKBACK_NEXT(pause)(); });
}

LOOKBACK_INTERPOSE int sigsuspend(const sigset_t* mask) {
  return wait_in(call_named("sigsuspend"), Target::none(),
                 [=] { return LOOKBACK_NEXT(sigsuspend)(mask); });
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
  return wait_in(call_named("msgrcv"), Target::none(),
                 [=] { return LOOKBACK_NEXT(msgrcv)(id, to, size, type, flags); });
}

LOOKBACK_INTERPOSE int msgsnd(int id, const void* from, size_t size, int flags) {
  return wait_in(call_named("msgsnd"), Target::none(),
                 [=] { return LOOKBACK_NEXT(msgsnd)(id, from, size, flags); });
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
