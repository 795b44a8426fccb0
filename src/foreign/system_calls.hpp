#pragma once

#include <memory>

#include <lookback/record.hpp>

namespace lookback::foreign {

// Follows each of LTTng's syscall_entry_ and syscall_exit_ events with the begin or the end of a
// span, as `record --syscalls` writes them. The events stay, for the scripts that name them.
// `source` has its threads: see find_threads().
std::unique_ptr<Source> add_system_calls(std::unique_ptr<Source> source);

}  // namespace lookback::foreign
