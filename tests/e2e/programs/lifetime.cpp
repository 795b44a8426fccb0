// Scenarios about forks, execs, descriptors and the ways in which a scope or a process ends.
#include <fcntl.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "scenario.hpp"
#include "tick.hpp"

namespace scenario {
namespace {

constexpr const char* kSelf = "/proc/self/exe";

void record_step(const char* step) { LOOKBACK_EVENT("step", "step", step, "own_pid", getpid()); }

// STEP
SCENARIO(step) { record_step(argument(0)); }

pid_t fork_by(std::string_view way) {
  if (way == "_Fork") return _Fork();
  return way == "syscall" ? static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) : fork();
}

// fork|_Fork|syscall
SCENARIO(family) {
  record_step("parent");
  const pid_t child = fork_by(argument(0));
  if (child == 0) {
    record_step("child");
    const pid_t grandchild = fork_by(argument(0));
    if (grandchild == 0) return record_step("grandchild");
    return wait_for_success(grandchild);
  }
  wait_for_success(child);
  const pid_t silent = fork_by(argument(0));
  if (silent == 0) return;
  wait_for_success(silent);
  record_step("parent again");
  announce_and_await_cue();
}

// CHILDREN. Says how many ticks its threads wrote.
SCENARIO(forks_while_recording) {
  std::atomic<std::uint64_t> forks{0};
  std::atomic<std::uint64_t> ticks{0};
  const std::uint64_t children = number(0);
  on_threads(3, [&](std::uint32_t writer) {
    for (; writer == 0 && forks < children; ++forks) {
      const pid_t child = fork();
      if (child == 0) {
        record_step("child");
        _exit(0);
      }
      wait_for_success(child);
    }
    for (std::uint64_t n = 0; forks < children; std::this_thread::yield()) {
      for (; n < (forks + 1) * 300; ++n, ++ticks) RECORD_TICK(writer, n);
    }
  });
  say(std::to_string(ticks));
}

SCENARIO(becomes_daemon) {
  record_step("before");
  REQUIRE(daemon(0, 0) == 0);
  usleep(100'000);  // to outlive the command that `record` ran
  record_step("daemon");
}

SCENARIO(spawns) {
  record_step("parent");
  const pid_t borrower = vfork();
  if (borrower == 0) {
    execl(kSelf, "program", "step", "vfork", nullptr);
    _exit(1);
  }
  wait_for_success(borrower);
  const char* const arguments[] = {"program", "step", "posix_spawn", nullptr};
  pid_t spawned = 0;
  posix_spawn(&spawned, kSelf, nullptr, nullptr, const_cast<char**>(arguments), environ);
  wait_for_success(spawned);
  record_step("parent again");
}

// The first site of all is reached in a child that borrows this process's memory.
SCENARIO(records_in_vfork) {
  const pid_t borrower = vfork();
  if (borrower == 0) {
    LOOKBACK_EVENT("borrowed");
    _exit(0);
  }
  wait_for_success(borrower);
  record_step("parent");
}

// The arguments are those of the next program.
SCENARIO(execs) {
  record_step("before");
  REQUIRE(execl(kSelf, "program", argument(0), argument(1), nullptr) == 0);
}

// Its files 0.own to 9.own take the lowest descriptors. With an argument of 1 it records first.
SCENARIO(closes_descriptors) {
  if (number(0) == 1) record_step("before");
  closefrom(0);
  for (int fd = 0; fd < 10; ++fd) {
    REQUIRE(open((std::to_string(fd) + ".own").c_str(), O_RDWR | O_CREAT, 0600) == fd);
  }
  for (std::uint64_t n = 0; n < 10'000; ++n) RECORD_TICK(0U, n);
  REQUIRE(dup(0) == 10);
}

struct Noisy {
  explicit Noisy(const char* name) : owner(name) { LOOKBACK_EVENT("made", "owner", owner); }
  Noisy(const Noisy&) = delete;
  Noisy& operator=(const Noisy&) = delete;
  ~Noisy() { LOOKBACK_EVENT("destroyed", "owner", owner); }
  const char* owner;
};

bool is_noisy() { return std::getenv("NOISY_LIFETIME") != nullptr; }

[[gnu::constructor(101)]] void before_everything() {
  if (is_noisy()) LOOKBACK_EVENT("made", "owner", "constructor");
}

[[gnu::destructor(101)]] void after_everything() {
  if (is_noisy()) LOOKBACK_EVENT("destroyed", "owner", "destructor");
}

[[maybe_unused]] const bool has_noisy_static = is_noisy() && [] {
  static const Noisy noisy("static");
  return true;
}();

SCENARIO(noisy_lifetime) {
  std::thread([] {
    thread_local const Noisy noisy("thread_local");
    // Made after the library's own key, so its destructor runs later.
    pthread_key_t key{};
    pthread_key_create(&key, [](void*) { LOOKBACK_EVENT("destroyed", "owner", "key"); });
    pthread_setspecific(key, "");
  }).join();
  thread_local const Noisy noisy("main thread_local");
  std::atexit([] { LOOKBACK_EVENT("destroyed", "owner", "atexit"); });
}

SCENARIO(exits_while_recording) {
  static std::atomic<int> begun;
  for (std::uint32_t writer = 0; writer < 2; ++writer) {
    std::thread([writer] {
      for (std::uint64_t n = 0;; ++n) {
        RECORD_TICK(writer, n);
        if (n == 0) ++begun;
      }
    }).detach();
  }
  while (begun != 2) std::this_thread::yield();
}

std::jmp_buf landing;

[[gnu::noinline]] void leave_by_jump() {
  LOOKBACK_CONTEXT("left", "behind");
  LOOKBACK_SPAN("jumped");
  std::longjmp(landing, 1);
}

SCENARIO(leaves_spans) {
  {
    LOOKBACK_CONTEXT("scope", "outer");
    LOOKBACK_SPAN("outer");
    try {
      LOOKBACK_SPAN("thrown");
      throw 1;
    } catch (int) {
    }
    if (setjmp(landing) == 0) leave_by_jump();
    LOOKBACK_SPAN("later");
  }
  LOOKBACK_EVENT("after");
}

[[gnu::noinline]] int overflow_stack(const volatile char* above) {
  volatile char frame[512] = {*above};
  return above != nullptr && frame[0] == 0 ? overflow_stack(frame) + frame[1] : 0;
}

void break_heap() {
  auto* const volatile block = static_cast<volatile char*>(std::malloc(5000));
  for (int at = -16; at < 6000; ++at) block[at] = 0x55;
  std::free(const_cast<char*>(block));
}

void end_by(std::string_view way) {
  const char zero = 0;
  if (way == "exit") std::exit(0);
  if (way == "failure") std::exit(3);
  if (way == "_exit") _exit(0);
  if (way == "abort") std::abort();
  if (way == "abort_at_exit") std::atexit(std::abort);
  if (way == "overflow") overflow_stack(&zero);
  if (way == "broken_heap") break_heap();
  if (way == "fault") *reinterpret_cast<volatile int*>(std::uintptr_t{4096} + way.size() - 5) = 1;
  if (way == "SIGTERM") raise(SIGTERM);
  if (way == "SIGKILL") raise(SIGKILL);
}

// WAY
SCENARIO(ends) {
  for (int n = 0; n < 5; ++n) LOOKBACK_EVENT("early", "n", n);
  LOOKBACK_LOG(warn, "about to end by {}", argument(0));
  LOOKBACK_EVENT("last", "real", 1.5, "text", "a\x1b");
  end_by(argument(0));
}

SCENARIO(ends_on_thread) {
  LOOKBACK_EVENT("main");
  std::thread(ends).join();
}

SCENARIO(ends_in_child) {
  LOOKBACK_EVENT("parent");
  if (fork() == 0) ends();
  wait(nullptr);
}

SCENARIO(ends_with_own_handler) {
  struct sigaction action {};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* info, void*) {
    dprintf(STDERR_FILENO, "own handler: %p\n", info->si_code > 0 ? info->si_addr : nullptr);
    _exit(42);
  };
  sigaction(SIGSEGV, &action, nullptr);
  sigaction(SIGABRT, &action, nullptr);
  ends();
}

}  // namespace
}  // namespace scenario
