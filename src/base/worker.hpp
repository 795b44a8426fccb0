// Keeps slow work off a thread that must never be busy for long, such as the one that drains a
// program's rings. It runs tasks one at a time and in order.
//
// At first a task simply runs inside post(). That is the fastest way for quick ones, since their
// data is still in the cache. After start_thread(), tasks wait in a queue.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace lookback::base {

// Only one thread calls its functions.
class Worker {
 public:
  // When this many bytes are queued, post() waits. The rings then fill, and their mode applies.
  static constexpr std::size_t kMostQueued = std::size_t{64} << 20;

  Worker() = default;
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Waits for the tasks that are queued.
  ~Worker();

  void start_thread();
  [[nodiscard]] bool has_thread() const { return thread_.joinable(); }

  // `size` is the memory that the task holds. After a task has thrown no other runs, and post()
  // and wait() throw what it did.
  void post(std::function<void()> task, std::size_t size = 0);
  void wait();

 private:
  struct Task {
    std::function<void()> run;
    std::size_t size;
  };

  void run_tasks();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> tasks_;
  std::size_t queued_ = 0;  // in bytes, with the task that is running
  std::exception_ptr error_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace lookback::base
