// Samples each thread's stack, from a timer on its own CPU clock.
#pragma once

#include <cstdint>

#include "profile/threads.hpp"

namespace lookback::profile {

// glibc keeps this signal for itself, to make setuid() reach every thread. So its functions let no
// program block it, wait for it or handle it, and debuggers pass it on silently. That is what keeps
// samples apart from the program's own signals.
inline constexpr int kSampleSignal = 33;

void check_whether_sampling_is_safe() noexcept;

// For all threads. 0 stops it.
void set_sample_rate(std::uint32_t hertz) noexcept;
// For a process whose first thread libc has started for itself, past the wrappers.
void keep_sample_handler() noexcept;
void start_sampling_this_thread() noexcept;
void stop_sampling(ThreadEntry& thread) noexcept;

}  // namespace lookback::profile
