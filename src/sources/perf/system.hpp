// What /proc and the clock say.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lookback::sources {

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
// Its children, their children and so on, each after its parent.
std::vector<int> descendants_of(int pid);
// Those whose name, or that of whose program, the globs select. Never this process.
std::vector<int> processes_named(std::string_view globs);
// The kernel's own threads have no command line.
bool is_kernel_thread(int pid);
// Of a line in /proc/TID/status, such as "SigCgt". 0 if the thread has ended.
std::uint64_t status_number(int tid, std::string_view key, int base);
// Empty likewise.
std::string thread_name(int pid, int tid);

// False for a zombie too.
bool is_running(int pid);

// The numbers in a list such as "0-3,8". Empty if it is malformed.
std::vector<int> cpus_in(std::string_view list);
// A virtual machine may have room for a hundred more, which would each take a ring.
std::vector<int> online_cpus();
// Of those that are online.
int cpu_count();

}  // namespace lookback::sources
