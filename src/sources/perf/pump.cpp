#include "sources/perf/pump.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <array>

#include "base/error.hpp"
#include "base/thread.hpp"

namespace lookback::sources {

Pump::Pump(std::function<void()> pass, std::chrono::milliseconds period)
    : epoll_(::epoll_create1(EPOLL_CLOEXEC)), stop_(::eventfd(0, EFD_CLOEXEC)) {
  if (!epoll_ || !stop_) base::fail("cannot start the thread of a tracer");
  add(stop_.get());
  thread_ = base::start_thread([this, period, pass = std::move(pass)] { run(pass, period); });
}

Pump::~Pump() {
  ::eventfd_write(stop_.get(), 1);
  thread_.join();
}

void Pump::watch(std::span<const base::Descriptor> descriptors) {
  for (const base::Descriptor& descriptor : descriptors) add(descriptor.get());
}

void Pump::add(int fd) {
  // By edge, since the event of a thread that has ended stays ready for good.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = fd}};
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
    base::fail("cannot wait for a tracer");
  }
}

void Pump::run(const std::function<void()>& pass, std::chrono::milliseconds period) {
  // The rings last only milliseconds, so on a busy machine it needs a CPU first. Without privilege
  // this fails, and changes nothing.
  constexpr int kUrgent = -10;
  ::setpriority(PRIO_PROCESS, static_cast<id_t>(::gettid()), kUrgent);
  std::array<epoll_event, 64> ready{};
  for (;;) {
    const int count =
        ::epoll_wait(epoll_.get(), ready.data(), ready.size(), static_cast<int>(period.count()));
    for (int at = 0; at < count; ++at) {
      if (ready[static_cast<std::size_t>(at)].data.fd == stop_.get()) return;
    }
    pass();
  }
}

}  // namespace lookback::sources
