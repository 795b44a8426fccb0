// The signals that mean a crash, for LOOKBACK_PANIC and for the profile library.
#pragma once

#include <algorithm>
#include <string_view>

#include "runtime/system.hpp"

namespace lookback::runtime {

// An overflow of a thread's own stack can be handled only on another.
inline constexpr std::size_t kSignalStackSize = 128 * ring::kKiB;

struct FatalSignal {
  int number;
  std::string_view name;
};

inline constexpr FatalSignal kFatalSignals[] = {
    {SIGSEGV, "SIGSEGV"}, {SIGBUS, "SIGBUS"},   {SIGILL, "SIGILL"}, {SIGFPE, "SIGFPE"},
    {SIGABRT, "SIGABRT"}, {SIGTRAP, "SIGTRAP"}, {SIGSYS, "SIGSYS"}};

inline bool is_fatal(int signal) noexcept {
  return std::ranges::find(kFatalSignals, signal, &FatalSignal::number) != std::end(kFatalSignals);
}

// Makes the signal come again once its handler has returned. A fault does so by itself. Anything
// else is sent again, as it came.
inline void repeat_signal(int number, siginfo_t* info) noexcept {
  const bool is_memory_warning = number == SIGBUS && info->si_code == BUS_MCEERR_AO;
  if (info->si_code > 0 && info->si_code != SI_KERNEL && number != SIGTRAP && number != SIGSYS &&
      !is_memory_warning) {
    return;
  }
  if (syscall(SYS_rt_tgsigqueueinfo, getpid(), syscall(SYS_gettid), number, info) != 0)
    raise(number);
}

}  // namespace lookback::runtime
