// Names a running process's descriptors from outside, through /proc alone. Taking a copy of a
// socket, as `record` does, would need the right to trace the process.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "buffer/buffer.hpp"

namespace lookback::buffer {

class PresentDescriptors {
 public:
  explicit PresentDescriptors(const Buffer& buffer);

  // A path, or a socket's peer. Empty if the process has ended or can't be looked into.
  std::string name_of(std::uint64_t descriptor);

 private:
  void read_sockets();

  std::string folder_;
  bool has_read_sockets_ = false;
  std::map<std::string, std::string> sockets_;  // by their links, such as "socket:[1234]"
};

}  // namespace lookback::buffer
