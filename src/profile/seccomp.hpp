// A seccomp filter may kill the process for a system call that only profiling makes. So when the
// program installs one, the library runs the filter on its own calls first.
#pragma once

namespace lookback::profile {

// Switches off each part that the filter would harm. Null stands for strict mode.
void before_seccomp(const void* program) noexcept;

}  // namespace lookback::profile
