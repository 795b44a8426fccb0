// The tables of sites of the program and its shared libraries, so that `list` can show them all.
#pragma once

#include "runtime/process.hpp"

namespace lookback::runtime {

// Called once, by the thread that set up.
void describe_modules(Process& process) noexcept;

}  // namespace lookback::runtime
