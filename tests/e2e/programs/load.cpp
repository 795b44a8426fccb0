// Scenarios that write many ticks.
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "scenario.hpp"
#include "tick.hpp"

namespace scenario {
namespace {

void write_ticks(std::uint64_t threads, std::uint64_t count) {
  on_threads(threads, [count](std::uint32_t writer) {
    for (std::uint64_t n = 0; n < count; ++n) RECORD_TICK(writer, n);
  });
}

// THREADS COUNT
SCENARIO(flood) {
  lookback::start();
  announce_and_await_cue();
  write_ticks(number(0), number(1));
  say("done");
  await_cue();
}

// THREADS COUNT PATH
SCENARIO(flood_then_snapshot) {
  write_ticks(number(0), number(1));
  say(std::to_string(lookback::snapshot(argument(2))));
}

// THREADS PROGRESS_FILE. Writes until its input ends.
SCENARIO(endless) {
  const int file = open(argument(1), O_RDWR);
  void* const mapped = mmap(nullptr, number(0) * sizeof(tick::Progress), PROT_READ | PROT_WRITE,
                            MAP_SHARED, file, 0);
  REQUIRE(mapped != MAP_FAILED);
  std::atomic<bool> is_over{false};
  std::thread listener([&] {
    await_cue();
    is_over = true;
  });
  on_threads(number(0), [&](std::uint32_t writer) {
    const std::atomic_ref returned(static_cast<tick::Progress*>(mapped)[writer].returned);
    for (std::uint64_t n = 0; !is_over.load(std::memory_order_relaxed); ++n) {
      RECORD_TICK(writer, n);
      returned.store(n + 1, std::memory_order_release);
    }
  });
  listener.join();
}

// THREADS SNAPSHOTS. Saves 0.buf, 1.buf and so on while its threads write.
SCENARIO(snapshots_under_load) {
  std::atomic<bool> is_over{false};
  std::atomic<std::uint64_t> begun{0};
  std::thread saver([&] {
    while (begun != number(0)) std::this_thread::yield();
    for (std::uint64_t index = 0; index < number(1); ++index) {
      REQUIRE(lookback::snapshot(std::to_string(index) + ".buf") == 0);
    }
    is_over = true;
  });
  on_threads(number(0), [&](std::uint32_t writer) {
    for (std::uint64_t n = 0; !is_over.load(std::memory_order_relaxed); ++n) {
      RECORD_TICK(writer, n);
      if (n == 0) ++begun;
    }
  });
  saver.join();
}

// COUNT
SCENARIO(quiet_and_loud) {
  std::atomic<int> step{0};
  std::thread quiet([&] {
    LOOKBACK_EVENT("quiet");
    for (step = 1; step != 2;) std::this_thread::yield();
  });
  while (step != 1) std::this_thread::yield();
  write_ticks(1, number(0));
  step = 2;
  quiet.join();
}

void record_as_named_thread(std::uint32_t index) {
  char name[16];
  std::snprintf(name, sizeof name, "t%u", index);
  pthread_setname_np(pthread_self(), name);
  LOOKBACK_EVENT("thread", "index", index, "own_tid", gettid());
}

long resident_kib() {
  long pages = 0;
  std::FILE* const file = std::fopen("/proc/self/statm", "r");
  REQUIRE(file != nullptr && std::fscanf(file, "%*s %ld", &pages) == 1);
  std::fclose(file);
  return pages * getpagesize() / 1024;
}

// COUNT. Says by how many KiB it grew.
SCENARIO(short_threads) {
  const long before = resident_kib();
  for (std::uint32_t first = 0; first < number(0); first += 10) {
    on_threads(10, [first](std::uint32_t index) {
      LOOKBACK_CONTEXT("batch", first);
      record_as_named_thread(first + index);
    });
  }
  say(std::to_string(resident_kib() - before));
}

// COUNT. Each records twice while all are alive. Says by how many KiB that made it grow.
SCENARIO(living_threads) {
  static pthread_barrier_t barrier;
  static std::atomic<std::uint32_t> next_index;
  pthread_barrier_init(&barrier, nullptr, static_cast<unsigned>(number(0)) + 1);
  const auto work = [](void* /*unused*/) -> void* {
    const std::uint32_t index = next_index++;
    pthread_barrier_wait(&barrier);
    for (int round = 0; round < 2; ++round) {
      pthread_barrier_wait(&barrier);
      record_as_named_thread(index);
    }
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return nullptr;
  };
  pthread_attr_t small_stack;
  pthread_attr_init(&small_stack);
  pthread_attr_setstacksize(&small_stack, 128 * 1024);
  std::vector<pthread_t> threads(number(0));
  for (pthread_t& thread : threads) {
    if (pthread_create(&thread, &small_stack, work, nullptr) == 0) continue;
    say("too many");
    _exit(0);
  }
  pthread_barrier_wait(&barrier);
  const long before = resident_kib();
  for (int round = 0; round < 3; ++round) pthread_barrier_wait(&barrier);
  say(std::to_string(resident_kib() - before));
  pthread_barrier_wait(&barrier);
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
}

std::atomic<std::uint64_t> signals_handled;

// SIGNALS. Writer 1 is a handler at 10 kHz, on a small stack of its own, and makes the first event.
// Says how many ticks there were.
SCENARIO(signal_storm) {
  static char memory[32 * 1024];
  const stack_t stack{memory, 0, sizeof memory};
  REQUIRE(sigaltstack(&stack, nullptr) == 0);
  struct sigaction action {};
  action.sa_flags = SA_ONSTACK | SA_RESTART;
  action.sa_handler = [](int) {
    const std::uint64_t n = signals_handled++;
    RECORD_TICK(1U, n);
  };
  sigaction(SIGALRM, &action, nullptr);
  itimerval timer{{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &timer, nullptr);
  while (signals_handled == 0) {
  }
  std::uint64_t n = 0;
  for (const std::uint64_t wanted = number(0); signals_handled < wanted; ++n) RECORD_TICK(0U, n);
  std::signal(SIGALRM, SIG_IGN);
  say(std::to_string(n + signals_handled));
}

// COUNT
SCENARIO(changing_string) {
  static char text[200];
  std::atomic<bool> is_over{false};
  std::thread changer([&] {
    for (std::size_t step = 0; !is_over; ++step) {
      volatile char& letter = text[step * 7 % (sizeof text - 1)];
      letter = step % 61 == 0 ? '\0' : 'x';
    }
  });
  for (std::uint64_t n = 0; n < number(0); ++n) {
    LOOKBACK_EVENT("changing", "text", static_cast<const char*>(text), "n", n);
  }
  is_over = true;
  changer.join();
}

}  // namespace
}  // namespace scenario
