// Each scenario makes blocking calls while another thread sends it what looks like a sample. A real
// one reaches a sleeping thread only if it came due just before, and a stop then woke the thread,
// which no test can arrange. This program needs the profile library, whose handler takes the
// signal.
#include <poll.h>
#include <semaphore.h>
#include <sys/msg.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <fstream>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "profiler/programs/spin.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using Step = std::function<void()>;

constexpr std::chrono::milliseconds kLength(100);
constexpr timespec kTime{0, std::chrono::nanoseconds(kLength).count()};

std::string status_of_main_thread(const std::string& key) {
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key) {
  }
  status >> word;
  return word;
}

// Whether the main thread is in a call, having taken every signal that was sent to it.
bool is_asleep() {
  return std::stoull(status_of_main_thread("SigPnd:"), nullptr, 16) == 0 &&
         status_of_main_thread("State:") == "S";
}

void send_sample() {
  constexpr int kSampleSignal = 33;
  siginfo_t info{};
  info.si_code = SI_TIMER;
  require(syscall(SYS_rt_tgsigqueueinfo, getpid(), getpid(), kSampleSignal, &info) == 0);
}

// Another thread takes each step once the call sleeps, unless it has ended.
void during(const Step& call, std::initializer_list<Step> steps) {
  std::atomic<bool> has_begun = false;
  std::atomic<bool> has_ended = false;
  const std::jthread other([&] {
    for (const Step& step : steps) {
      while (!has_ended && !(has_begun && is_asleep())) std::this_thread::yield();
      if (!has_ended) step();
    }
  });
  has_begun = true;
  call();
  has_ended = true;
}

// The call must also leave errno as it would without the sample.
void lasts(const std::function<bool()>& call, int error = EDOM) {
  const auto timed = [&] {
    const Clock::time_point start = Clock::now();
    errno = EDOM;
    require(call() && errno == error && Clock::now() - start >= kLength);
  };
  during(timed, {send_sample, send_sample});
}

timespec deadline(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  time.tv_nsec += kTime.tv_nsec;
  return {time.tv_sec + time.tv_nsec / std::nano::den, time.tv_nsec % std::nano::den};
}

sigset_t only(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  return set;
}

void sleeps() {
  lasts([] { return sleep(1) == 0; });
  lasts([] { return usleep(std::chrono::microseconds(kLength).count()) == 0; });
  lasts([] { return nanosleep(&kTime, nullptr) == 0; });
  lasts([] {
    timespec both = kTime;
    return nanosleep(&both, &both) == 0;
  });
  lasts([] { return thrd_sleep(&kTime, nullptr) == 0; });
  lasts([] { return clock_nanosleep(CLOCK_MONOTONIC, 0, &kTime, nullptr) == 0; });
  lasts([] {
    const timespec until = deadline(CLOCK_MONOTONIC);
    return clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr) == 0;
  });
}

void polls() {
  // A handler that the call blocks can't have interrupted it.
  std::signal(SIGUSR1, [](int) {});
  const sigset_t handled = only(SIGUSR1);
  lasts([&] { return ppoll(nullptr, 0, &kTime, &handled) == 0; });
  lasts([&] { return pselect(0, nullptr, nullptr, nullptr, &kTime, &handled) == 0; });
  require(pthread_sigmask(SIG_BLOCK, &handled, nullptr) == 0);
  lasts([] { return poll(nullptr, 0, kLength.count()) == 0; });
  lasts([] {
    timeval time{0, std::chrono::microseconds(kLength).count()};
    return select(0, nullptr, nullptr, nullptr, &time) == 0;
  });

  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0);
  char byte = 0;
  const Step write_byte = [&] { require(write(ends[1], "x", 1) == 1); };
  pollfd readable{ends[0], POLLIN, 0};
  const timespec no_end{INT64_MAX, 0};
  for (const std::function<int()>& call : std::initializer_list<std::function<int()>>{
           [&] { return poll(&readable, 1, -1); },
           [&] { return ppoll(&readable, 1, nullptr, nullptr); },
           [&] { return ppoll(&readable, 1, &no_end, nullptr); }}) {
    during([&] { require(call() == 1 && read(ends[0], &byte, 1) == 1); },
           {send_sample, write_byte});
  }
}

void semaphores() {
  sem_t never;
  require(sem_init(&never, 0, 0) == 0);
  const auto until_then = [&] {
    const timespec until = deadline(CLOCK_REALTIME);
    return sem_timedwait(&never, &until) == -1;
  };
  const auto by_the_clock = [&] {
    const timespec until = deadline(CLOCK_MONOTONIC);
    return sem_clockwait(&never, CLOCK_MONOTONIC, &until) == -1;
  };
  lasts(until_then, ETIMEDOUT);
  lasts(by_the_clock, ETIMEDOUT);
}

void queues() {
  const int queue = msgget(IPC_PRIVATE, 0600);
  require(queue >= 0);
  int error = 0;
  const auto receive = [&] {
    long message = 0;
    error = msgrcv(queue, &message, 0, 0, 0) < 0 ? errno : 0;
  };
  const auto remove = [&] { msgctl(queue, IPC_RMID, nullptr); };
  during(receive, {send_sample, remove});
  remove();
  require(error == EIDRM);
}

// Nothing but a handler ends these calls, so the last step installs one.
void pauses() {
  static std::atomic<int> handled;
  const auto interrupt_with = [](int signal) {
    return [signal] {
      std::signal(signal, [](int number) { handled = number; });
      require(tgkill(getpid(), getpid(), signal) == 0);
    };
  };
  during([] { require(pause() == -1 && handled == SIGUSR1); },
         {send_sample, interrupt_with(SIGUSR1)});
  const sigset_t mask = only(SIGUSR1);
  during([&] { require(sigsuspend(&mask) == -1 && handled == SIGUSR2); },
         {send_sample, interrupt_with(SIGUSR2)});
}

// The handler takes a sample, and leaves no sign of itself in the kernel.
void real_signals() {
  const auto handler = [](int signal) {
    std::signal(signal, SIG_IGN);
    send_sample();
  };
  const Step interrupt = [] { require(tgkill(getpid(), getpid(), SIGUSR1) == 0); };
  std::signal(SIGUSR1, handler);
  during([] { require(poll(nullptr, 0, 20'000) == -1 && errno == EINTR); }, {interrupt});

  // Now only the call lets the signal through.
  const sigset_t blocked = only(SIGUSR1);
  const sigset_t other = only(SIGUSR2);
  const timespec long_time{20, 0};
  require(pthread_sigmask(SIG_BLOCK, &blocked, nullptr) == 0);
  std::signal(SIGUSR1, handler);
  during([&] { require(ppoll(nullptr, 0, &long_time, &other) == -1 && errno == EINTR); },
         {interrupt});
}

const std::map<std::string, Step> kScenarios{
    {"sleeps", sleeps}, {"polls", polls},   {"semaphores", semaphores},
    {"queues", queues}, {"pauses", pauses}, {"real_signals", real_signals},
};

}  // namespace

int main(int /*count*/, char** words) {
  kScenarios.at(words[1])();
  std::puts("ok");
}
