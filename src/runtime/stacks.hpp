// Tells from addresses alone whether two frames are on one stack.
//
// A thread that runs fibers changes its stack without telling anybody, and a scoped context must
// not show on another fiber's events. Two things prove that frames share a stack: they are closer
// than frames of two stacks can be, or both are within the stack that the thread was created with.
#pragma once

#include <cstdint>

namespace lookback::runtime {

// A stack whose code records has this much to spare below that code, since an event with contexts
// needs it. So the frames of the next stack are further away.
inline constexpr std::uintptr_t kNearFrames = 4096;

constexpr bool are_near(std::uintptr_t one, std::uintptr_t other) noexcept {
  return (one > other ? one - other : other - one) < kNearFrames;
}

// Call it once, as the library is loaded.
void note_initial_stack() noexcept;

// Whether the address is within the stack that this thread was created with.
bool is_on_threads_stack(std::uintptr_t address) noexcept;

// Where that stack ends, once is_on_threads_stack() has said yes.
std::uintptr_t top_of_threads_stack() noexcept;

// Asks the kernel. `start` is that of a page. It says no before Linux 5.14.
bool is_readable(std::uintptr_t start, std::uintptr_t end) noexcept;

// Whether a variable of the function that has led to `frame` is on the stack. A coroutine's isn't.
bool is_stack_variable(std::uintptr_t variable, std::uintptr_t frame) noexcept;

bool is_on_signal_stack() noexcept;

}  // namespace lookback::runtime
