// What /proc tells about a thread that is blocked now, without stopping it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sources/syscalls/call_tracker.hpp"
#include "sources/waits/wait_records.hpp"

namespace lookback::sources {

// How often a blocked thread has left a CPU. While that stays the same, so does its wait. Nothing
// if it runs, is ready to, or has ended.
std::optional<std::uint64_t> switches_if_blocked(std::uint32_t pid, std::uint32_t tid);

struct BlockedThread {
  // Nothing if it has run since it had that many switches.
  static std::optional<BlockedThread> read(const ThreadMoment& thread, std::uint64_t switches);

  // Reads symbols, and so may be slow.
  [[nodiscard]] OutsideWait wait(Tasks& tasks) const;

  ThreadMoment since;
  // These need the right to ptrace it.
  std::optional<CallInProgress> call{};
  PerfSample stack{};
  std::optional<OpenFile> file{};
  std::string kernel_function{};  // where it sleeps, for lack of the call
};

}  // namespace lookback::sources
