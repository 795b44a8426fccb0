// What the shop's front end and its store say to each other, over a Unix socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

struct Order {
  std::uint32_t number;
  std::uint32_t items;
  char traceparent[56];
};

inline void check(bool has_worked, const char* what) {
  if (has_worked) return;
  std::perror(what);
  std::_Exit(1);
}

// Gives a socket to `use`, which is bind() or connect().
template <class Use>
int socket_at(std::string_view path, Use use) {
  sockaddr_un address{AF_UNIX, {}};
  errno = ENAMETOOLONG;
  check(path.size() < sizeof address.sun_path, "the socket's path");
  path.copy(address.sun_path, path.size());
  const int fd = socket(AF_UNIX, SOCK_STREAM, 0);
  check(fd >= 0 && use(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0,
        address.sun_path);
  return fd;
}

inline bool send_order(int fd, const Order& order) {
  return send(fd, &order, sizeof order, MSG_NOSIGNAL) == sizeof order;
}

inline bool receive_order(int fd, Order& order) {
  return recv(fd, &order, sizeof order, MSG_WAITALL) == sizeof order;
}
