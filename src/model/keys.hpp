// Who wrote a record and when: the numbers that tell processes and threads apart, also across
// sources, and the start of a span.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

#include <lookback/record.hpp>

#include "base/bytes.hpp"
#include "base/range.hpp"
#include "model/builtin.hpp"

namespace lookback::model {

// Linux has no larger pid, which leaves the bits above for the number of the source.
inline constexpr int kPidBits = 22;
inline constexpr std::size_t kMaxSources = 512;

inline std::uint32_t number_of(const SourceLabel* source) {
  return source != nullptr ? source->number : 0;
}

// With one source, this is the pid.
inline std::uint32_t process_key(std::uint32_t pid, const SourceLabel* source) {
  return pid ^ number_of(source) << kPidBits;
}

inline std::uint32_t process_key(const Record& record) {
  return process_key(record.origin->pid, record.source);
}

inline std::uint64_t thread_key(std::uint32_t process, std::uint32_t tid) {
  return std::uint64_t{process} << 32 | tid;
}

inline std::uint32_t process_of(std::uint64_t thread) {
  return static_cast<std::uint32_t>(thread >> 32);
}

// The key of pid 0, which stands for all processes of the same source.
inline std::uint32_t source_key(std::uint32_t process) { return process >> kPidBits << kPidBits; }

inline std::uint64_t thread_key(const Record& record) {
  return thread_key(process_key(record), record.origin->tid);
}

// The first and the last thread_key() that a loss bears on: its thread's or, where it
// names none, those of its process or of its whole source. What the kernel loses is one CPU's, and
// so may be about any thread.
inline std::pair<std::uint64_t, std::uint64_t> keys_hit_by(const Record& lost) {
  std::uint64_t first = thread_key(lost);
  std::uint64_t last = first;
  if (lost.origin->pid == 0 || is_from_kernel(lost)) {
    first = thread_key(source_key(process_key(lost)), 0);
    last = first | thread_key((1U << kPidBits) - 1, UINT32_MAX);
  } else if (lost.origin->tid == 0) {
    last |= UINT32_MAX;
  }
  return {first, last};
}

// Those entries of an ordered map.
template <typename Map>
auto threads_hit_by(const Record& lost, Map& threads) {
  const auto [first, last] = keys_hit_by(lost);
  return base::Range(threads.lower_bound(first), threads.upper_bound(last));
}

// Of the end of a span, its begin. Of any other record, its time.
inline Time start_of(const Record& record) {
  return record.time - record.duration.value_or(Duration{});
}

[[gnu::always_inline]] inline bool same_origin(const Origin& a, const Origin& b) {
  return a.tid == b.tid && a.pid == b.pid && base::same_text(a.thread, b.thread) &&
         base::same_text(a.process, b.process) && base::same_text(a.channel, b.channel);
}

}  // namespace lookback::model
