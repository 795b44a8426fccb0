// The wrappers of calls that wait for a peer, or for any of several descriptors.
#include <netdb.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>

#include "preload/next.hpp"
#include "profile/interruptions.hpp"
#include "profile/waits.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
namespace lookback::profile {

using ring::call_named;

extern "C" [[noreturn, gnu::visibility("default")]] void __chk_fail();

namespace {

// A poll waited for its only descriptor, or else for the only one that became ready.
auto judge_poll(const pollfd* all, nfds_t count) {
  return [=](int ready, Target& target) {
    if (ready < 0) return errno;
    const pollfd* const found =
        std::find_if(all, all + count, [](const pollfd& each) { return each.revents != 0; });
    if (count == 1 || (ready == 1 && found != all + count))
      target = Target::descriptor((count == 1 ? all : found)->fd);
    return ready == 0 ? ETIMEDOUT : 0;
  };
}

auto judge_select(int count, const fd_set* reading, const fd_set* writing) {
  return [=](int ready, Target& target) {
    if (ready < 0) return errno;
    for (int fd = 0; ready == 1 && fd < std::min(count, FD_SETSIZE); ++fd) {
      if ((reading != nullptr && FD_ISSET(fd, reading)) ||
          (writing != nullptr && FD_ISSET(fd, writing)))
        target = Target::descriptor(fd);
    }
    return ready == 0 ? ETIMEDOUT : 0;
  };
}

constexpr auto kJudgeEpoll = [](int ready, Target& /*target*/) {
  return ready < 0 ? errno : ready == 0 ? ETIMEDOUT : 0;
};

}  // namespace

LOOKBACK_INTERPOSE ssize_t recv(int fd, void* to, size_t size, int flags) {
  return wait_in(call_named("recv"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(recv)(fd, to, size, flags); });
}

LOOKBACK_INTERPOSE ssize_t recvfrom(int fd, void* to, size_t size, int flags, sockaddr* peer,
                                    socklen_t* peer_size) {
  return wait_in(call_named("recvfrom"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(recvfrom)(fd, to, size, flags, peer, peer_size); });
}

LOOKBACK_INTERPOSE ssize_t recvmsg(int fd, msghdr* message, int flags) {
  return wait_in(call_named("recvmsg"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(recvmsg)(fd, message, flags); });
}

LOOKBACK_INTERPOSE int recvmmsg(int fd, mmsghdr* messages, unsigned count, int flags,
                                timespec* timeout) {
  return wait_in(call_named("recvmmsg"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(recvmmsg)(fd, messages, count, flags, timeout); });
}

LOOKBACK_INTERPOSE ssize_t send(int fd, const void* from, size_t size, int flags) {
  return wait_in(call_named("send"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(send)(fd, from, size, flags); });
}

LOOKBACK_INTERPOSE ssize_t sendto(int fd, const void* from, size_t size, int flags,
                                  const sockaddr* peer, socklen_t peer_size) {
  return wait_in(call_named("sendto"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(sendto)(fd, from, size, flags, peer, peer_size); });
}

LOOKBACK_INTERPOSE ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  return wait_in(call_named("sendmsg"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(sendmsg)(fd, message, flags); });
}

LOOKBACK_INTERPOSE int sendmmsg(int fd, mmsghdr* messages, unsigned count, int flags) {
  return wait_in(call_named("sendmmsg"), Target::descriptor(fd),
                 [=] { return LOOKBACK_NEXT(sendmmsg)(fd, messages, count, flags); });
}

LOOKBACK_INTERPOSE int accept(int fd, sockaddr* peer, socklen_t* peer_size) {
  const int accepted = wait_in(call_named("accept"), Target::descriptor(fd),
                               [=] { return LOOKBACK_NEXT(accept)(fd, peer, peer_size); });
  forget_exchange(accepted);
  return accepted;
}

LOOKBACK_INTERPOSE int accept4(int fd, sockaddr* peer, socklen_t* peer_size, int flags) {
  const int accepted = wait_in(call_named("accept"), Target::descriptor(fd),
                               [=] { return LOOKBACK_NEXT(accept4)(fd, peer, peer_size, flags); });
  forget_exchange(accepted);
  return accepted;
}

LOOKBACK_INTERPOSE int connect(int fd, const sockaddr* peer, socklen_t peer_size) {
  forget_exchange(fd);
  return wait_in(call_named("connect"),
                 {ring::kNoTarget, Target::Is::socket_address, peer_size, peer},
                 [=] { return LOOKBACK_NEXT(connect)(fd, peer, peer_size); });
}

LOOKBACK_INTERPOSE int getaddrinfo(const char* name, const char* service, const addrinfo* hints,
                                   addrinfo** found) {
  return wait_in(
      call_named("getaddrinfo"), Target::path(name),
      [=] { return LOOKBACK_NEXT(getaddrinfo)(name, service, hints, found); },
      [](int result, Target& /*target*/) { return result != 0 ? ENOENT : 0; });
}

LOOKBACK_INTERPOSE int poll(pollfd* all, nfds_t count, int timeout) {
  const auto next = LOOKBACK_NEXT(poll);
  if (timeout == 0) return next(all, count, timeout);
  const Countdown countdown(timeout > 0);
  const auto again = [&] {
    return next(all, count,
                static_cast<int>(countdown.left_of(std::chrono::milliseconds(timeout))));
  };
  return wait_in(
      call_named("poll"), Target::none(),
      [&] { return despite_samples([=] { return next(all, count, timeout); }, again); },
      judge_poll(all, count));
}

LOOKBACK_INTERPOSE int ppoll(pollfd* all, nfds_t count, const timespec* timeout,
                             const sigset_t* mask) {
  const auto call = [=](const timespec* left) {
    return LOOKBACK_NEXT(ppoll)(all, count, left, mask);
  };
  return wait_in(
      call_named("poll"), Target::none(),
      [=] { return despite_samples_within(timeout, mask, call); }, judge_poll(all, count));
}

LOOKBACK_INTERPOSE int select(int count, fd_set* reading, fd_set* writing, fd_set* failing,
                              timeval* timeout) {
  // When it is interrupted it leaves the sets alone, and counts the time-out down.
  const auto call = [=] {
    return LOOKBACK_NEXT(select)(count, reading, writing, failing, timeout);
  };
  return wait_in(
      call_named("select"), Target::none(), [=] { return despite_samples(call); },
      judge_select(count, reading, writing));
}

LOOKBACK_INTERPOSE int pselect(int count, fd_set* reading, fd_set* writing, fd_set* failing,
                               const timespec* timeout, const sigset_t* mask) {
  const auto call = [=](const timespec* left) {
    return LOOKBACK_NEXT(pselect)(count, reading, writing, failing, left, mask);
  };
  return wait_in(
      call_named("select"), Target::none(),
      [=] { return despite_samples_within(timeout, mask, call); },
      judge_select(count, reading, writing));
}

LOOKBACK_INTERPOSE int epoll_wait(int fd, epoll_event* events, int count, int timeout) {
  const auto next = LOOKBACK_NEXT(epoll_wait);
  if (timeout == 0) return next(fd, events, count, timeout);
  return wait_in(
      call_named("epoll_wait"), Target::none(), [=] { return next(fd, events, count, timeout); },
      kJudgeEpoll);
}

LOOKBACK_INTERPOSE int epoll_pwait(int fd, epoll_event* events, int count, int timeout,
                                   const sigset_t* mask) {
  const auto next = LOOKBACK_NEXT(epoll_pwait);
  if (timeout == 0) return next(fd, events, count, timeout, mask);
  return wait_in(
      call_named("epoll_wait"), Target::none(),
      [=] { return next(fd, events, count, timeout, mask); }, kJudgeEpoll);
}

#if __GLIBC_PREREQ(2, 35)
LOOKBACK_INTERPOSE int epoll_pwait2(int fd, epoll_event* events, int count, const timespec* timeout,
                                    const sigset_t* mask) {
  return wait_in(
      call_named("epoll_wait"), Target::none(),
      [=] { return LOOKBACK_NEXT(epoll_pwait2)(fd, events, count, timeout, mask); }, kJudgeEpoll);
}
#endif

LOOKBACK_INTERPOSE ssize_t __recv_chk(int fd, void* to, size_t size, size_t room, int flags) {
  if (size > room) __chk_fail();
  return recv(fd, to, size, flags);
}

LOOKBACK_INTERPOSE ssize_t __recvfrom_chk(int fd, void* to, size_t size, size_t room, int flags,
                                          sockaddr* peer, socklen_t* peer_size) {
  if (size > room) __chk_fail();
  return recvfrom(fd, to, size, flags, peer, peer_size);
}

LOOKBACK_INTERPOSE int __poll_chk(pollfd* all, nfds_t count, int timeout, size_t room) {
  if (count > room / sizeof *all) __chk_fail();
  return poll(all, count, timeout);
}

LOOKBACK_INTERPOSE int __ppoll_chk(pollfd* all, nfds_t count, const timespec* timeout,
                                   const sigset_t* mask, size_t room) {
  if (count > room / sizeof *all) __chk_fail();
  return ppoll(all, count, timeout, mask);
}

}  // namespace lookback::profile
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
