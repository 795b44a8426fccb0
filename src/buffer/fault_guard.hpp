// Survives the SIGBUS from a mapped file that someone has cut, or whose file system is full.
#pragma once

#include <atomic>

#include "base/mapping.hpp"

namespace lookback::buffer {

// A page that faults turns into zeros, and the flag is raised.
class GuardedMapping {
 public:
  GuardedMapping(base::Mapping mapping, std::atomic<bool>& faulted);
  GuardedMapping(const GuardedMapping&) = delete;
  GuardedMapping& operator=(const GuardedMapping&) = delete;
  ~GuardedMapping();

  [[nodiscard]] const base::Mapping& mapping() const { return mapping_; }

  struct Range;

 private:
  base::Mapping mapping_;
  Range* range_;
};

}  // namespace lookback::buffer
