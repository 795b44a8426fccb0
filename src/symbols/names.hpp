#pragma once

#include <string>
#include <string_view>

namespace lookback::symbols {

// A symbol as a programmer would name it: demangled, and without return type, parameters, version
// or the suffix of a compiler's copy. "_ZN2db5queryEi.cold" gives "db::query".
std::string plain_name(std::string_view symbol);

// Whether it is one of the layers that the C++ library puts between a program and a lock.
inline bool is_library_wrapper(std::string_view function) {
  return function.starts_with("std::") || function.starts_with("__gthread") ||
         function.starts_with("__glibcxx") || function.starts_with("__libcpp");
}

// "libz.so.1" of "/usr/lib/libz.so.1".
inline std::string_view base_name(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace lookback::symbols
