#include "tracers/pump.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <array>
#include <csignal>

#include "os/error.hpp"

namespace lookback::tracers {
namespace {

// A new thread starts with its creator's mask, so it is never open to a signal.
class AllSignalsBlocked {
 public:
  AllSignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    ::pthread_sigmask(SIG_SETMASK, &all, &before_);
  }
  AllSignalsBlocked(const AllSignalsBlocked&) = delete;
  AllSignalsBlocked& operator=(const AllSignalsBlocked&) = delete;
  ~AllSignalsBlocked() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace

Pump::Pump(std::function<void()> pass)
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)), stop_(::eventfd(0, EFD_CLOEXEC)) {
  if (!epoll_ || !stop_) os::fail("cannot start the thread of a tracer");
  add(stop_.get());
  const AllSignalsBlocked blocked;
  thread_ = std::thread(&Pump::run, this, std::move(pass));
}

Pump::~Pump() {
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
}

void Pump::watch(const std::vector<os::Descriptor>& descriptors) {
  for (const os::Descriptor& descriptor : descriptors) add(descriptor.get());
}

void Pump::add(int fd) {
  // By edge, since the event of a thread that has ended stays ready for good.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    os::fail("cannot wait for a tracer");
  }
}

void Pump::run(const std::function<void()>& pass) {
  constexpr int kLongestWaitMs = 20;
  std::array<epoll_event, 64> ready{};
  for (;;) {
    const int count = ::epoll_wait(epoll_.get(), ready.data(), ready.size(), kLongestWaitMs);
    for (int at = 0; at < count; ++at) {
      if (ready[static_cast<std::size_t>(at)].data.fd == stop_.get()) return;
    }
    pass();
  }
}

}  // namespace lookback::tracers
