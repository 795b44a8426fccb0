// A descriptor that turns readable when a process has recorded something, or has ended.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "buffer/followed_process.hpp"

namespace lookback::buffer {

class Readiness {
 public:
  // It starts out readable.
  explicit Readiness(std::shared_ptr<FollowedProcess> process);
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;
  ~Readiness();

  [[nodiscard]] int descriptor() const { return event_.get(); }

  // Call before a look; then, if that finds nothing, pass the result to settle().
  [[nodiscard]] std::uint64_t activity() const;
  void settle(std::uint64_t seen);

 private:
  void watch();

  std::shared_ptr<FollowedProcess> process_;
  base::Descriptor event_;
  std::mutex mutex_;
  std::condition_variable stop_;
  bool is_stopping_ = false;
  bool is_ready_ = true;
  std::uint64_t seen_ = 0;
  std::thread thread_;
};

}  // namespace lookback::buffer
