// What a record of Kind::branch says. Part of the reader library (C++20). See docs/branches.md.
#pragma once

#include <cstdint>

#include <lookback/record.hpp>

namespace lookback {

enum class BranchKind : std::uint8_t {
  unknown,  // the hardware did not say
  jump,
  call,
  ret,
  signal,  // into a signal handler, or back from one
  block,   // from one compiled-in block to the next
};

struct BranchEnd {
  std::uint64_t address = 0;        // 0 where unknown
  const Frame* frame = nullptr;     // the innermost; null outside all known code
  const Frame* function = nullptr;  // the one that `frame` is inlined into, or `frame` itself
};

struct Branch {
  BranchEnd from;
  BranchEnd to;
  BranchKind kind = BranchKind::unknown;
};

Branch branch_of(const Record& branch);

}  // namespace lookback
