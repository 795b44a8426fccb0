// A process in a container has its own pids, and may have its own monotonic clock. It writes those
// into its buffer, while the kernel's tracers report the recorder's. Here the first are converted
// to the second, so that a sample falls inside the right span.
#pragma once

#include <map>
#include <set>

#include "base/bytes.hpp"
#include "buffer/buffer.hpp"

namespace lookback::recorder {

bool is_in_other_pid_namespace(const buffer::Buffer& buffer);

// How far the process's CLOCK_MONOTONIC is ahead of this one's.
Duration clock_lead(const buffer::Buffer& buffer);

// From a thread's id in its own namespace to its id in this one.
using ThreadIds = std::map<std::uint32_t, std::uint32_t>;

// Learns the ids from /proc, which has them only while their threads live.
class OuterIds {
 public:
  explicit OuterIds(const buffer::Buffer& buffer);

  // 0 if the process had already ended.
  [[nodiscard]] int pid() const { return pid_; }
  // Those that have started since the last call.
  ThreadIds new_threads();

 private:
  int pid_;
  std::set<int> known_;
};

// Passes one process's records on, with the ids of this namespace.
class IdTranslator final : public Sink {
 public:
  IdTranslator(int pid, Sink& next, std::uint64_t& untranslated)
      : pid_(static_cast<std::uint32_t>(pid)), next_(next), untranslated_(untranslated) {}

  void add(const ThreadIds& threads);
  void write(const Record& record) override;
  void flush() override { next_.flush(); }
  void finish() override { next_.finish(); }

 private:
  std::uint32_t pid_;
  Sink& next_;
  std::uint64_t& untranslated_;  // counts the records of threads that are not known
  ThreadIds threads_;
  Origin origin_;
  base::ByteBuffer fields_;
};

}  // namespace lookback::recorder
