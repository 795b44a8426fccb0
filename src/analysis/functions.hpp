// The function to blame for a stack.
#pragma once

#include <string_view>

#include <lookback/stack.hpp>

#include "symbols/names.hpp"

namespace lookback::analysis {

// Code of the kernel, the vDSO, or the libraries of C and C++.
inline bool is_runtime(const Frame& frame) {
  const std::string_view file = symbols::base_name(frame.module);
  for (const std::string_view start : {"[", "libc.so", "libc-", "libm.so", "libpthread", "ld-",
                                       "libstdc++", "libc++", "libgcc_s", "linux-vdso"}) {
    if (file.starts_with(start)) return true;
  }
  return symbols::is_library_wrapper(frame.function) || frame.function.starts_with("__gnu_cxx::");
}

// The innermost that the program's authors can change, or failing that the innermost of all.
inline std::string_view own_function(const Stack* stack) {
  for (const Stack* at = stack; at != nullptr; at = at->caller) {
    if (!is_runtime(*at->frame)) return at->frame->function;
  }
  return stack != nullptr ? stack->frame->function : "";
}

}  // namespace lookback::analysis
