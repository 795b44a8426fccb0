#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace lookback::symbols {

// A symbol as a programmer would name it: demangled, and without return type, parameters, version
// or the suffix of a compiler's copy. "_ZN2db5queryEi.cold" gives "db::query".
std::string plain_name(std::string_view symbol);

// How well a symbol fits a function's name as a user gives it: a symbol, a name as plain_name()
// gives it, or a glob of those. Without template arguments, a name fits every instance.
enum class NameFit : std::uint8_t {
  none,
  unqualified,  // "query" for db::query
  whole,
};
NameFit fit_of_name(std::string_view symbol, std::string_view name);

// Whether this result of plain_name() is a Rust symbol, in a build that can't demangle those.
bool stays_mangled(std::string_view name);

// Whether it is one of the layers that the C++ library puts between a program and a lock.
inline bool is_library_wrapper(std::string_view function) {
  return function.starts_with("std::") || function.starts_with("__gthread") ||
         function.starts_with("__glibcxx") || function.starts_with("__libcpp");
}

// "libz.so.1" of "/usr/lib/libz.so.1".
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// The kernel, the vDSO, or one of the libraries of C and C++ themselves.
inline bool is_runtime_library(std::string_view path) {
  const std::string_view file = base_name(path);
  for (const std::string_view start : {"[", "libc.so", "libc-", "libm.so", "libpthread", "ld-",
                                       "libstdc++", "libc++", "libgcc_s", "linux-vdso"}) {
    if (file.starts_with(start)) return true;
  }
  return false;
}

}  // namespace lookback::symbols
