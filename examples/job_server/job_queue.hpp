#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <string_view>

#include <lookback/lookback.hpp>

struct Job {
  std::uint64_t id = 0;
  std::string_view customer;
  std::uint32_t items = 0;
};

// Hands jobs from the producer to the workers.
class JobQueue {
 public:
  // Waits while the queue is full.
  void push(const Job& job) {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return jobs_.size() < kCapacity; });
    jobs_.push_back(job);
    // A counter is a value over time. Record it where it changes.
    LOOKBACK_COUNTER("queue.depth", jobs_.size());
    has_work_.notify_one();
  }

  // Waits for a job. Gives none once the queue is closed and empty.
  std::optional<Job> pop() {
    std::unique_lock lock(mutex_);
    has_work_.wait(lock, [&] { return closed_ || !jobs_.empty(); });
    if (jobs_.empty()) return std::nullopt;
    const Job job = jobs_.front();
    jobs_.pop_front();
    LOOKBACK_COUNTER("queue.depth", jobs_.size());
    has_room_.notify_one();
    return job;
  }

  void close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    has_work_.notify_all();
  }

 private:
  static constexpr std::size_t kCapacity = 1024;

  std::mutex mutex_;
  std::condition_variable has_work_;
  std::condition_variable has_room_;
  std::deque<Job> jobs_;
  bool closed_ = false;
};
