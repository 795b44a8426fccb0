#include "base/worker.hpp"

#include <utility>

#include "base/thread.hpp"

namespace lookback::base {

Worker::~Worker() {
  if (!has_thread()) return;
  {
    const std::scoped_lock lock(mutex_);
    is_ending_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void Worker::start_thread() {
  if (!has_thread()) thread_ = base::start_thread([this] { run_tasks(); });
}

void Worker::post(std::function<void()> task, std::size_t size) {
  // About what the task itself takes, so that small ones can't pile up without bound.
  constexpr std::size_t kOverhead = 256;
  if (!has_thread()) return task();
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return queued_ < kMostQueued || error_; });
  if (error_) std::rethrow_exception(error_);
  tasks_.push_back({std::move(task), size + kOverhead});
  queued_ += tasks_.back().size;
  changed_.notify_all();
}

void Worker::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return queued_ == 0 || error_; });
  if (error_) std::rethrow_exception(error_);
}

void Worker::run_tasks() {
  for (std::unique_lock lock(mutex_); !error_; changed_.notify_all()) {
    changed_.wait(lock, [this] { return !tasks_.empty() || is_ending_; });
    if (tasks_.empty()) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    std::exception_ptr error;
    try {
      std::exchange(task.run, nullptr)();
    } catch (...) {
      error = std::current_exception();
    }
    lock.lock();
    error_ = std::move(error);
    queued_ -= task.size;
  }
}

}  // namespace lookback::base
