// A process and its buffers, with those that it makes later: after an exec, or for a plugin.
#pragma once

#include <atomic>
#include <mutex>

#include "buffer/buffer.hpp"

namespace lookback::buffer {

// Any thread may use it.
class FollowedProcess {
 public:
  FollowedProcess(Buffers buffers, Access access);

  // Whether it could still make a buffer. False also where the kernel can't tell.
  [[nodiscard]] bool is_running() const;

  // New ones are appended. After is_running() has given false, this gives the last of them.
  [[nodiscard]] Buffers buffers();

 private:
  void search();

  std::mutex mutex_;
  Buffers buffers_;
  Access access_;
  base::Descriptor process_;
  std::atomic<bool> process_is_lost_{false};
  ring::Nanos searched_at_ = ring::read_clock();
};

}  // namespace lookback::buffer
