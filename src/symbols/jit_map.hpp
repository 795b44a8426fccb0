// Names generated code from /tmp/perf-PID.map, where a JIT compiler writes lines of
// "START SIZE name".
//
// The compiler appends to the file while it runs, so lookups read any new lines, and a new entry
// replaces the older ones that it overlaps. Anybody can create a file in /tmp, and pids are reused.
// So the file is used only if it has a trusted owner and is not older than the process.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <map>
#include <string>

#include <lookback/stack.hpp>

#include "base/descriptor.hpp"

namespace lookback::symbols {

// The names of one process's generated code.
class JitMap {
 public:
  // A file last written before `not_before` is from an earlier process with that pid.
  JitMap(std::uint32_t pid, std::chrono::system_clock::time_point not_before);

  // Returns an interned frame, which is named "[anonymous code]" if the file has no name for the
  // address.
  const Frame& frame_at(std::uint64_t address);
  // Likewise, but an unnamed frame keeps the address as its offset, for another try.
  const Frame& frame_or_placeholder_at(std::uint64_t address);
  static bool is_placeholder(const Frame& frame);
  bool has_names();

  // Reads the file now. The others look at it only every few milliseconds.
  void read_new_lines();

 private:
  struct Code {
    std::uint64_t end;
    const Frame* frame;
  };

  void refresh();
  void learn_of_process();
  void read_file(const std::string& path);
  void add_line(const std::string& line);

  std::uint32_t pid_;
  uid_t user_ = 0;  // of the process, when it was last seen
  std::string path_;
  bool knows_process_ = false;
  // A process in a container writes into its own /tmp, under the pid that it has there. The
  // descriptor keeps that folder within reach after the process has ended.
  base::Descriptor its_folder_;
  std::string its_path_;
  std::chrono::system_clock::time_point not_before_;
  std::chrono::steady_clock::time_point last_look_{};
  std::uint64_t bytes_read_ = 0;
  std::string last_line_;               // shows whether the file has been written anew
  std::map<std::uint64_t, Code> code_;  // by start
};

}  // namespace lookback::symbols
