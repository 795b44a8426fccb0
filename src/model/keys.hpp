// Numbers that tell processes and threads apart, also across sources.
#pragma once

#include <cstddef>
#include <cstdint>

#include <lookback/record.hpp>

namespace lookback::model {

// Linux has no larger pid, which leaves the bits above for the number of the source.
inline constexpr int kPidBits = 22;
inline constexpr std::size_t kMaxSources = 512;

// With one source, this is the pid.
inline std::uint32_t process_key(const Record& record) {
  return record.origin->pid ^ (record.source != nullptr ? record.source->number << kPidBits : 0);
}

inline std::uint64_t thread_key(std::uint32_t process, std::uint32_t tid) {
  return std::uint64_t{process} << 32 | tid;
}

inline std::uint64_t thread_key(const Record& record) {
  return thread_key(process_key(record), record.origin->tid);
}

}  // namespace lookback::model
