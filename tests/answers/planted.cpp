// Runs 21 spans named "job". The one with id 10 is slow, for the reason that argv[1] names.
// With "flood", runs thousands of quick ones instead, inside a span named "all".
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <mutex>
#include <string_view>
#include <thread>

#include <lookback/lookback.hpp>

using namespace std::chrono_literals;

std::mutex planted_mutex;
std::atomic<bool> helper_is_ready;
std::atomic<bool> job_has_begun;
std::atomic<bool> job_is_done;

// By CPU time, so that a loaded machine does as much of it.
[[gnu::always_inline]] inline void compute_for(std::chrono::milliseconds time) {
  const auto used = [] {
    timespec now{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  };
  for (const auto end = used() + time; used() < end;) {
    for (int round = 0; round < 100'000; ++round) asm volatile("");
  }
}

[[gnu::noinline]] void hot_function() { compute_for(100ms); }

[[gnu::noinline]] void keep_lock() {
  const std::lock_guard lock(planted_mutex);
  LOOKBACK_SPAN("refill");
  helper_is_ready = true;
  while (!job_has_begun) std::this_thread::yield();
  compute_for(100ms);
}

void hog_the_cpu() {
  helper_is_ready = true;
  while (!job_is_done) {
  }
}

[[gnu::noinline]] void touch_pages() {
  constexpr std::size_t kPages = 4000;
  const auto page = static_cast<std::size_t>(getpagesize());
  void* const memory =
      mmap(nullptr, kPages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(memory, kPages * page, MADV_NOHUGEPAGE);
  for (std::size_t at = 0; at < kPages; ++at) static_cast<volatile char*>(memory)[at * page] = 1;
}

void stay_on_this_cpu() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(static_cast<unsigned>(sched_getcpu()), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
}

void be_slow(std::string_view cause) {
  LOOKBACK_SPAN("step");
  job_has_begun = true;
  if (cause == "lock") {
    const std::lock_guard lock(planted_mutex);
  } else if (cause == "sleep") {
    std::this_thread::sleep_for(200ms);
  } else if (cause == "hot") {
    hot_function();
  } else if (cause == "faults") {
    touch_pages();
  } else {
    for (int turn = 0; turn < 20; ++turn) std::this_thread::yield();
  }
}

int main(int argc, char** argv) {
  const std::string_view cause = argc > 1 ? argv[1] : "";
  if (cause == "hog") stay_on_this_cpu();
  if (cause == "flood") {
    pthread_setname_np(pthread_self(), "flooder");
    LOOKBACK_SPAN("all");
    for (int id = 0; id < 4000; ++id) {
      LOOKBACK_SPAN("job", "id", id);
      LOOKBACK_LOG(info, "job {} runs", id);
    }
    return 0;
  }
  std::thread helper;
  for (int id = 0; id < 21; ++id) {
    if (id == 10 && (cause == "lock" || cause == "hog")) {
      helper = std::thread([cause] {
        pthread_setname_np(pthread_self(), "helper");
        cause == "lock" ? keep_lock() : hog_the_cpu();
      });
      while (!helper_is_ready) std::this_thread::yield();
    }
    LOOKBACK_SPAN("job", "id", id);
    if (id == 10) be_slow(cause);
    job_is_done = id >= 10;
  }
  if (helper.joinable()) helper.join();
}
