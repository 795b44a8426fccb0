#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include <lookback/stack.hpp>

namespace lookback::symbols {

// The names that a JIT compiler gives its code in /tmp/perf-PID.map: lines of "START SIZE name".
class JitMap {
 public:
  // A file last written before `not_before` is from an earlier process with that pid.
  JitMap(std::uint32_t pid, std::chrono::system_clock::time_point not_before);

  // Interned. "[anonymous code]" where the file has no name for the address.
  const Frame& frame_at(std::uint64_t address);
  bool has_names();

 private:
  struct Code {
    std::uint64_t end;
    const Frame* frame;
  };

  void refresh();
  bool trusts(uid_t owner);
  void read_new_lines();
  void add_line(const std::string& line);

  std::uint32_t pid_;
  uid_t user_ = 0;  // of the process, when it was last seen
  std::string path_;
  std::chrono::system_clock::time_point not_before_;
  std::chrono::steady_clock::time_point last_look_{};
  std::uint64_t bytes_read_ = 0;
  std::map<std::uint64_t, Code> code_;  // by start
};

}  // namespace lookback::symbols
