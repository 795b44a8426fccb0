// Each scenario does something that the profile library could get in the way of, and prints "ok" if
// all went as it does without the library. This program knows nothing of Lookback.
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "profiler/programs/spin.hpp"

namespace {

// Long enough for several samples.
void work() { spin(60'000); }

void work_and_wait() {
  work();
  require(usleep(3000) == 0);
}

void expect_success_of(pid_t child) {
  int status = -1;
  require(waitpid(child, &status, 0) == child && status == 0);
}

std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

void no_interruption() {
  const int epoll = epoll_create1(0);
  const timespec moment{0, 1000};
  for (const std::int64_t end = cpu_microseconds() + 300'000; cpu_microseconds() < end;) {
    count_to(20'000);
    epoll_event event{};
    require(nanosleep(&moment, nullptr) == 0 && poll(nullptr, 0, 0) == 0 &&
            epoll_wait(epoll, &event, 1, 0) == 0);
  }
}

void same_errno() {
  errno = EDOM;
  work_and_wait();
  require(errno == EDOM);
  char byte = 0;
  require(read(-1, &byte, 1) == -1 && errno == EBADF);
  require(open("/no/such/file", O_RDONLY) == -1 && errno == ENOENT);
  const char* volatile wild = reinterpret_cast<const char*>(8);
  require(open(wild, O_RDONLY) == -1 && errno == EFAULT);
  require(syscall(SYS_fsync, -1) == -1 && errno == EBADF);
}

void cancellation() {
  static std::atomic<int> cleaned_up;
  struct Guard {
    ~Guard() { ++cleaned_up; }
  };
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  static std::array<int, 2> ends;
  require(pipe(ends.data()) == 0);
  const std::array<void (*)(), 4> calls{
      [] { sleep(1000); }, [] { poll(nullptr, 0, -1); },
      [] {
        char byte = 0;
        require(read(ends[0], &byte, 1) < 0);
      },
      [] {
        pthread_mutex_lock(&mutex);
        for (;;)
          pthread_cond_wait(&never, &mutex);  // NOLINT(bugprone-spuriously-wake-up-functions)
      }};
  for (const auto call : calls) {
    pthread_t thread{};
    const auto run = [](void* function) -> void* {
      const Guard guard;
      reinterpret_cast<void (*)()>(function)();
      return nullptr;
    };
    void* result = nullptr;
    require(pthread_create(&thread, nullptr, run, reinterpret_cast<void*>(call)) == 0);
    usleep(2000);
    require(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 &&
            result == PTHREAD_CANCELED);
  }
  require(cleaned_up == 4);
}

void children() {
  std::atomic<bool> is_done = false;
  std::thread busy([&is_done] {
    while (!is_done) work_and_wait();
  });
  for (int round = 0; round < 3; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      std::thread(work_and_wait).join();
      work();
      // A timer's signal must not outlive its handler.
      execl("/bin/sh", "sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done", nullptr);
    }
    expect_success_of(child);
    pid_t spawned = 0;
    std::string name = "true";
    std::array<char*, 2> words{name.data(), nullptr};
    require(posix_spawnp(&spawned, "true", nullptr, nullptr, words.data(), environ) == 0);
    expect_success_of(spawned);
    const pid_t borrower = vfork();  // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (borrower == 0) _exit(0);
    expect_success_of(borrower);
  }
  is_done = true;
  busy.join();
}

void libraries() {
  for (const std::int64_t end = cpu_microseconds() + 200'000; cpu_microseconds() < end;) {
    void* const library = dlopen("libz.so.1", RTLD_NOW);
    require(library != nullptr && dlclose(library) == 0);
  }
  require(dlopen("no-such-library.so", RTLD_NOW) == nullptr);
  work_and_wait();
  require(dlerror() != nullptr);
}

void own_profiler() {
  static std::atomic<int> ticks;
  std::signal(SIGPROF, [](int) { ++ticks; });
  const itimerval every{{0, 1000}, {0, 1000}};
  require(setitimer(ITIMER_PROF, &every, nullptr) == 0);
  while (ticks < 20) work();
}

void waits_for_signals() {
  sigset_t all;
  sigfillset(&all);
  require(pthread_sigmask(SIG_SETMASK, &all, nullptr) == 0);
  work();
  const timespec no_time{};
  require(sigtimedwait(&all, nullptr, &no_time) == -1 && errno == EAGAIN);
  const int fd = signalfd(-1, &all, SFD_NONBLOCK);
  work();
  signalfd_siginfo info{};
  require(read(fd, &info, sizeof info) == -1 && errno == EAGAIN);
  int number = 0;
  require(raise(SIGUSR1) == 0 && sigwait(&all, &number) == 0 && number == SIGUSR1);
}

// glibc tells every thread of new ids with the signal that samples use.
void changes_ids() {
  std::thread busy(work);
  for (int round = 0; round < 100; ++round) require(setgid(getgid()) == 0);
  busy.join();
}

void small_stack() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  require(pthread_attr_setstacksize(&attributes, static_cast<std::size_t>(PTHREAD_STACK_MIN)) == 0);
  pthread_t thread{};
  const auto run = [](void*) -> void* {
    work_and_wait();
    return nullptr;
  };
  require(pthread_create(&thread, &attributes, run, nullptr) == 0 &&
          pthread_join(thread, nullptr) == 0);
}

// With a page below it that faults.
stack_t guarded_stack(std::size_t size) {
  const auto page = static_cast<std::size_t>(getpagesize());
  auto* const memory = static_cast<char*>(
      mmap(nullptr, page + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  require(mprotect(memory, page, PROT_NONE) == 0);
  return {memory + page, 0, size};
}

void small_signal_stack() {
  const stack_t stack = guarded_stack(static_cast<std::size_t>(sysconf(_SC_MINSIGSTKSZ)) + 6144);
  require(sigaltstack(&stack, nullptr) == 0);
  struct sigaction action {};
  action.sa_handler = [](int) { work(); };
  action.sa_flags = SA_ONSTACK;
  require(sigaction(SIGUSR1, &action, nullptr) == 0 && raise(SIGUSR1) == 0);
  stack_t now{};
  require(sigaltstack(nullptr, &now) == 0 && now.ss_sp == stack.ss_sp);
}

void fibers() {
  ucontext_t caller{};
  ucontext_t fiber{};
  require(getcontext(&fiber) == 0);
  fiber.uc_stack = guarded_stack(16 << 10);
  fiber.uc_link = &caller;
  makecontext(&fiber, work_and_wait, 0);
  require(swapcontext(&caller, &fiber) == 0);
}

// A new fiber inherits a frame pointer into the stack of its maker, which then goes away.
ucontext_t scheduler;
ucontext_t orphan;

[[gnu::noinline]] void make_orphan() {
  require(getcontext(&orphan) == 0);
  orphan.uc_stack = guarded_stack(64 << 10);
  makecontext(
      &orphan,
      [] {
        for (;;) require(usleep(10) == 0 && swapcontext(&orphan, &scheduler) == 0);
      },
      0);
  asm volatile("" : : "r"(__builtin_frame_address(0)));
}

void orphan_fiber() {
  ucontext_t maker{};
  require(getcontext(&maker) == 0);
  // Mappings go downwards, so this one is above the orphan's.
  const stack_t stack = maker.uc_stack = guarded_stack(64 << 10);
  maker.uc_link = &scheduler;
  makecontext(&maker, make_orphan, 0);
  require(swapcontext(&scheduler, &maker) == 0 && swapcontext(&scheduler, &orphan) == 0);
  require(mprotect(stack.ss_sp, stack.ss_size, PROT_NONE) == 0 &&
          swapcontext(&scheduler, &orphan) == 0);
}

void writes_on_tiny_signal_stack() {
  static std::array<int, 2> ends;
  const stack_t stack =
      guarded_stack((static_cast<std::size_t>(sysconf(_SC_MINSIGSTKSZ)) + 1024) / 64 * 64);
  require(pipe(ends.data()) == 0 && sigaltstack(&stack, nullptr) == 0 &&
          write(ends[1], "x", 1) == 1);
  struct sigaction action {};
  action.sa_handler = [](int) {
    if (write(ends[1], "x", 1) != 1) _exit(1);
  };
  action.sa_flags = SA_ONSTACK;
  require(sigaction(SIGUSR1, &action, nullptr) == 0 && raise(SIGUSR1) == 0);
}

// A child that counted as crashed would leave its buffer behind.
void exits_after_a_handled_fault() {
  static sigjmp_buf back;
  static std::size_t depth;  // a local one would draw -Wclobbered
  for (depth = 64; depth < 14'000; depth += 96) {
    const pid_t child = fork();
    if (child != 0) {
      expect_success_of(child);
      continue;
    }
    usleep(1);
    std::signal(SIGSEGV, [](int) { siglongjmp(back, 1); });
    if (sigsetjmp(back, 1) == 0) raise(SIGSEGV);
    asm volatile("" : : "r"(alloca(depth)) : "memory");
    std::exit(0);
  }
}

// The stack pointer and the frame pointer lead nowhere.
void bad_stack() {
#if defined(__x86_64__)
  for (const std::int64_t end = cpu_microseconds() + 200'000; cpu_microseconds() < end;) {
    asm volatile(
        "mov %%rsp, %%r8; mov %%rbp, %%r9; mov $64, %%rsp; mov $-4096, %%rbp; mov $3000000, %%ecx;"
        "1: dec %%ecx; jnz 1b; mov %%r8, %%rsp; mov %%r9, %%rbp" ::
            : "r8", "r9", "rcx", "memory");
  }
#endif
}

void recovers_from_faults() {
  static sigjmp_buf back;
  struct sigaction action {};
  struct sigaction before {};
  action.sa_handler = [](int) { siglongjmp(back, 1); };
  require(sigaction(SIGSEGV, &action, &before) == 0 && before.sa_handler == SIG_DFL);
  require(sigaction(SIGSEGV, nullptr, &before) == 0 && before.sa_handler == action.sa_handler);
  static int round;
  for (round = 0; round < 100; ++round) {
    volatile int* volatile nowhere = nullptr;
    if (sigsetjmp(back, 1) == 0) *nowhere = 1;  // NOLINT(clang-analyzer-core.NullDereference)
  }
  // A time-out of the old kind leaves a call that never returns.
  require(sigaction(SIGALRM, &action, nullptr) == 0);
  if (sigsetjmp(back, 1) == 0) {
    ualarm(3000, 0);
    sleep(1000);
  }
  work_and_wait();
}

void forbids(std::uint32_t call) {
  std::array<sock_filter, 4> steps{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{steps.size(), steps.data()};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
          prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
  const pid_t child = fork();
  if (child == 0) {
    work_and_wait();
    _exit(0);
  }
  expect_success_of(child);
  std::thread(work_and_wait).join();
  work_and_wait();
}

void nothing_added() {
  const std::ptrdiff_t descriptors = entries_in("/proc/self/fd");
  work_and_wait();
  require(entries_in("/proc/self/task") == 1 && entries_in("/proc/self/fd") == descriptors);
  std::printf("%td descriptors\n", descriptors);
}

void many_threads() {
  for (int round = 0; round < 10; ++round) {
    std::vector<std::jthread> threads(300);
    for (std::jthread& thread : threads) thread = std::jthread([] { usleep(2000); });
  }
}

const std::map<std::string, std::function<void()>> kScenarios{
    {"no_interruption", no_interruption},
    {"same_errno", same_errno},
    {"cancellation", cancellation},
    {"children", children},
    {"libraries", libraries},
    {"own_profiler", own_profiler},
    {"waits_for_signals", waits_for_signals},
    {"changes_ids", changes_ids},
    {"small_stack", small_stack},
    {"small_signal_stack", small_signal_stack},
    {"fibers", fibers},
    {"orphan_fiber", orphan_fiber},
    {"tiny_signal_stack", writes_on_tiny_signal_stack},
    {"exits_after_a_handled_fault", exits_after_a_handled_fault},
    {"forbids_seeking", [] { forbids(SYS_lseek); }},
    {"forbids_pids", [] { forbids(SYS_getpid); }},
    {"bad_stack", bad_stack},
    {"recovers_from_faults", recovers_from_faults},
    {"forbids_timers", [] { forbids(SYS_timer_create); }},
    {"forbids_links", [] { forbids(SYS_readlinkat); }},
    {"nothing_added", nothing_added},
    {"many_threads", many_threads},
};

}  // namespace

int main(int /*count*/, char** words) {
  kScenarios.at(words[1])();
  std::puts("ok");
}
