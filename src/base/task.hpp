#pragma once

#include <future>
#include <thread>
#include <utility>

#include "base/thread.hpp"

namespace lookback::base {

// A function that runs on a thread of its own. Destroying it waits for its end.
template <class Result>
class Task {
 public:
  template <class Function>
  explicit Task(Function function) {
    std::packaged_task<Result()> task(std::move(function));
    result_ = task.get_future();
    thread_ = start_thread(std::move(task));
  }
  Task(Task&&) noexcept = default;
  Task& operator=(Task&& other) noexcept {
    std::swap(result_, other.result_);
    std::swap(thread_, other.thread_);
    return *this;
  }
  ~Task() {
    if (thread_.joinable()) thread_.join();
  }

  // Not after get().
  [[nodiscard]] bool is_done() const {
    return result_.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  // Once. It throws what the function threw.
  Result get() { return result_.get(); }

 private:
  std::future<Result> result_;
  std::thread thread_;
};

}  // namespace lookback::base
