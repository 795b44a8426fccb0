// What /proc and the clock say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lookback::tracers {

std::int64_t monotonic_now();

// Without its newline. Empty if the file can't be read.
std::string first_line_of(const std::string& path);
// Of a file in /proc/sys/kernel.
std::optional<std::int64_t> kernel_setting(const std::string& name);

// Empty if the process has ended.
std::vector<int> threads_of(int pid);
// Nothing if the thread has ended.
std::optional<int> process_of(int tid);
std::optional<int> parent_of(int pid);
// Of a line in /proc/TID/status, such as "SigCgt". 0 if the thread has ended.
std::uint64_t status_number(int tid, std::string_view key, int base);
// Empty likewise.
std::string thread_name(int pid, int tid);

// False for a zombie too.
bool is_running(int pid);

// Offline ones too.
int cpu_count();

}  // namespace lookback::tracers
