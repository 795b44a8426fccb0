// What happens to the buffer when the program calls exit().
#pragma once

#include "runtime/process.hpp"

namespace lookback::runtime {

void watch_for_exit() noexcept;

// For a process whose first event comes after its exit was seen.
void apply_earlier_exit(Process& process) noexcept;

// For _exit() and _Exit(). It is safe in a signal handler, and leaves the buffer where it is.
void note_immediate_exit(int status) noexcept;

// The exit and thread-exit handlers can't be taken back, so a plugin that holds the static library
// must not be unloaded.
void stay_loaded() noexcept;

}  // namespace lookback::runtime
