// Survives the SIGBUS from a mapped file that someone has cut, or whose file system is full.
#pragma once

#include <atomic>

#include "os/mapping.hpp"

namespace lookback::capture {

// A page that faults turns into zeros, and the flag is raised.
class GuardedMapping {
 public:
  GuardedMapping(os::Mapping mapping, std::atomic<bool>& faulted);
  GuardedMapping(const GuardedMapping&) = delete;
  GuardedMapping& operator=(const GuardedMapping&) = delete;
  ~GuardedMapping();

  [[nodiscard]] const os::Mapping& mapping() const { return mapping_; }

  struct Range;

 private:
  os::Mapping mapping_;
  Range* range_;
};

}  // namespace lookback::capture
