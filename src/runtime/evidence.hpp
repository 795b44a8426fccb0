// Writes evidence, and serves the profile library: see host.hpp.
#pragma once

#include "runtime/host.hpp"

namespace lookback::runtime {

struct Process;

bool has_profile_library() noexcept;
// Whether a seccomp filter may kill the process for a system call that only profiling needs.
bool is_confined() noexcept;

void write_evidence(Process& process, const RawEvidence& evidence) noexcept;

// These do nothing without the profile library.
void tell_of_new_buffer() noexcept;
void tell_of_changed_parts(Process& process) noexcept;
void tell_of_exit() noexcept;

}  // namespace lookback::runtime
