// What the programs with chains of threads and processes share.
#pragma once

#include <fcntl.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

#include <lookback/lookback.hpp>

#include "profiler/programs/spin.hpp"

using namespace std::chrono_literals;

extern std::atomic<long> slow_disk_nanoseconds;

inline constexpr std::chrono::microseconds kStall = 200ms;

class Signal {
 public:
  Signal() { sem_init(&count_, 0, 0); }
  void give() { sem_post(&count_); }
  void take() { require(sem_wait(&count_) == 0); }

 private:
  sem_t count_{};
};

// It is never destroyed, since the program is killed.
class Pool {
 public:
  explicit Pool(const char* name, int threads = 1) {
    for (; threads != 0; --threads) {
      std::thread([this, name] {
        pthread_setname_np(pthread_self(), name);
        for (;;) take()();
      }).detach();
    }
  }

  void post(std::function<void()> task) {
    {
      const std::scoped_lock lock(mutex_);
      tasks_.push_back(std::move(task));
    }
    has_tasks_.notify_one();
  }

 private:
  std::function<void()> take() {
    std::unique_lock lock(mutex_);
    has_tasks_.wait(lock, [this] { return !tasks_.empty(); });
    auto task = std::move(tasks_.front());
    tasks_.pop_front();
    return task;
  }

  std::mutex mutex_;
  std::condition_variable has_tasks_;
  std::deque<std::function<void()>> tasks_;
};

[[gnu::noinline]] inline void write_journal(std::chrono::microseconds time) {
  static const int journal = open("journal", O_WRONLY | O_CREAT, 0600);
  slow_disk_nanoseconds = std::chrono::nanoseconds(time).count();
  require(fsync(journal) == 0);
}

[[noreturn]] inline void wait_to_be_killed() {
  std::puts("ready");
  std::fflush(stdout);
  for (;;) pause();
}
