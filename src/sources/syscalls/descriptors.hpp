// Names the files and peers behind another process's descriptors.
//
// /proc tells what a descriptor is now, and a system call is decoded some time after it was made.
// By then the number may have been closed and used again. So after each look-up, all the calls up
// to the present are searched for a close, and a name that may be another file's is not used.
#pragma once

#include <sys/socket.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <unordered_map>

#include "model/views.hpp"
#include "sources/perf/tasks.hpp"

namespace lookback::sources {

struct OpenFile {
  std::string name{};  // a path or a peer; empty if it is unknown
  model::WaitKind kind = model::WaitKind::descriptor;
};

// What the descriptor is at this moment.
OpenFile look_up_descriptor(std::uint32_t pid, int fd);

class DescriptorNames {
 public:
  static constexpr int kAll = -1;

  // `catch_up` passes every close so far to foresee_close(), or else returns false.
  explicit DescriptorNames(std::function<bool()> catch_up) : catch_up_(std::move(catch_up)) {}

  // Out of order. A pid of 0 stands for all processes.
  void foresee_close(const ThreadMoment& at, int fd);

  // The rest come in time order. This one's result lasts until the next call.
  const OpenFile& find(const ThreadMoment& at, int fd);
  // `as_given` is what the program asked for. It is used if the look-up comes too late.
  void open(std::uint32_t pid, int fd, OpenFile as_given);
  void duplicate(const ThreadMoment& at, int from, int to);
  void close(std::uint32_t pid, int fd);
  void close_from(std::uint32_t pid, int first);
  void fork(std::uint32_t parent, std::uint32_t child);
  void exec(std::uint32_t pid);
  void forget(std::uint32_t pid);
  void forget_all();

 private:
  struct Entry {
    OpenFile file;
    bool is_looked_up = false;
  };
  struct Process {
    std::unordered_map<int, Entry> entries;
    std::unordered_map<int, std::int64_t> latest_closes;  // by descriptor, or kAll
  };

  std::function<bool()> catch_up_;
  std::unordered_map<std::uint32_t, Process> processes_;
};

}  // namespace lookback::sources
