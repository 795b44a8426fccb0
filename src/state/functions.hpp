// The function to blame for a stack.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <lookback/stack.hpp>

#include "symbols/names.hpp"

namespace lookback::state {

// Code of the kernel, the vDSO, or the libraries of C and C++.
inline bool is_runtime(const Frame& frame) {
  return symbols::is_runtime_library(frame.module) || symbols::is_library_wrapper(frame.function) ||
         frame.function.starts_with("__gnu_cxx::");
}

// A library that came with the system, such as SQLite or zlib.
inline bool is_installed_library(const Frame& frame) {
  const std::string_view path = frame.module;
  return path.find(".so") != std::string_view::npos &&
         (path.starts_with("/lib") || path.starts_with("/usr/lib") ||
          path.starts_with("/nix/store/"));
}

// The innermost frame that the program's authors can change. Failing that, it is the innermost of
// an installed library, or of all.
inline const Stack* own_frame(const Stack* stack) {
  const Stack* in_library = nullptr;
  for (const Stack* at = stack; at != nullptr; at = at->caller) {
    // Every main thread's stack ends in the program's _start.
    if (is_runtime(*at->frame) || (at->caller == nullptr && at != stack && in_library != nullptr))
      continue;
    if (!is_installed_library(*at->frame)) return at;
    if (in_library == nullptr) in_library = at;
  }
  return in_library != nullptr ? in_library : stack;
}

inline std::string_view own_function(const Stack* stack) {
  return stack != nullptr ? own_frame(stack)->frame->function : "";
}

// The library's function that own_function() called, such as sqlite3_step. Empty if there is none.
inline std::string_view library_entry(const Stack* stack) {
  const Stack* const own = own_frame(stack);
  while (stack != own && stack->caller != own) stack = stack->caller;
  return stack != own ? stack->frame->function : "";
}

// Innermost first.
inline std::vector<std::string> functions_in(const Stack* stack) {
  std::vector<std::string> names;
  for (; stack != nullptr; stack = stack->caller) names.emplace_back(stack->frame->function);
  return names;
}

}  // namespace lookback::state
