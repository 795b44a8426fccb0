#include "buffer/link_hold.hpp"

#include <csignal>
#include <vector>

#include "base/error.hpp"
#include "ring/system.hpp"

namespace lookback::buffer {
namespace {

// Gives its thread id, or minus an errno value.
void hold_robustly(const ring::Word32* word, std::promise<long> started,
                   std::future<void> released) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  robust_list entry{};
  robust_list_head head{
      {&entry},
      reinterpret_cast<std::intptr_t>(word) - reinterpret_cast<std::intptr_t>(&entry),
      nullptr};
  entry.next = &head.list;
  started.set_value(syscall(SYS_set_robust_list, &head, sizeof head) == 0 ? gettid() : -errno);
  released.wait();
  syscall(SYS_set_robust_list, nullptr, sizeof head);
}

// futex_waitv, from Linux 5.16. False if it isn't there.
bool wait_for_any(std::span<const Doorbell> doorbells, ring::Nanos timeout) {
  constexpr long kFutexWaitv = 449;
  constexpr std::uint32_t kSize32 = 2;
  struct Waiter {
    std::uint64_t value;
    std::uint64_t address;
    std::uint32_t flags;
    std::uint32_t reserved;
  };
  std::vector<Waiter> waiters;
  for (const Doorbell& doorbell : doorbells) {
    waiters.push_back(
        {doorbell.seen, reinterpret_cast<std::uintptr_t>(&doorbell.link->doorbell), kSize32, 0});
  }
  const ring::Nanos end = ring::read_clock() + timeout;
  const timespec deadline{end.count() / 1'000'000'000, end.count() % 1'000'000'000};
  return syscall(kFutexWaitv, waiters.data(), waiters.size(), 0, &deadline, CLOCK_MONOTONIC) >= 0 ||
         errno == EAGAIN || errno == ETIMEDOUT || errno == EINTR;
}

}  // namespace

LinkHold::LinkHold(ring::Link& link, ring::Mode mode) : link_(&link) {
  std::promise<long> started;
  std::future<long> result = started.get_future();
  thread_ = std::thread(hold_robustly, &link.holder, std::move(started), released_.get_future());
  const long tid = result.get();
  if (tid < 0) {
    released_.set_value();
    thread_.join();
    base::fail("can't register a robust futex, without which writers could wait for ever",
               static_cast<int>(-tid));
  }
  link.mode.store(mode);
  link.holder.store(static_cast<std::uint32_t>(tid));
  LOOKBACK_TEST_POINT("consumer.attached");
}

LinkHold::~LinkHold() {
  link_->holder.store(0);
  released_.set_value();
  thread_.join();
}

void sleep_on(std::span<const Doorbell> doorbells, ring::Nanos timeout) {
  for (const Doorbell& doorbell : doorbells) doorbell.link->sleeping.store(1);
  LOOKBACK_TEST_POINT("consumer.sleeping");
  if (doorbells.size() == 1) {
    ring::futex_wait(doorbells[0].link->doorbell, doorbells[0].seen, timeout);
  } else if (!wait_for_any(doorbells, timeout)) {
    ring::futex_wait(doorbells[0].link->doorbell, doorbells[0].seen,
                     std::min<ring::Nanos>(timeout, std::chrono::milliseconds(1)));
  }
  for (const Doorbell& doorbell : doorbells) doorbell.link->sleeping.store(0);
}

}  // namespace lookback::buffer
