#include "buffer/readiness.hpp"

#include <sys/eventfd.h>

#include "base/error.hpp"
#include "buffer/buffer_feed.hpp"
#include "buffer/pace.hpp"

namespace lookback::buffer {

Readiness::Readiness(std::shared_ptr<FollowedProcess> process)
    : process_(std::move(process)), event_(eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!event_) base::fail("can't make a descriptor to poll");
  thread_ = std::thread([this] { watch(); });
}

Readiness::~Readiness() {
  {
    const std::lock_guard lock(mutex_);
    is_stopping_ = true;
  }
  stop_.notify_one();
  thread_.join();
}

std::uint64_t Readiness::activity() const {
  std::uint64_t sum = process_->is_running() ? 1 : 0;
  for (const auto& buffer : process_->buffers())
    sum = sum * 31 + activity_of(*buffer) + (buffer->is_alive() ? 1 : 0);
  return sum;
}

void Readiness::settle(std::uint64_t seen) {
  const std::lock_guard lock(mutex_);
  eventfd_t count = 0;
  eventfd_read(event_.get(), &count);
  is_ready_ = false;
  seen_ = seen;
}

void Readiness::watch() {
  std::unique_lock lock(mutex_);
  while (!stop_.wait_for(lock, Pace::kLongest, [this] { return is_stopping_; })) {
    if (is_ready_ || activity() == seen_) continue;
    is_ready_ = true;
    eventfd_write(event_.get(), 1);
  }
}

}  // namespace lookback::buffer
