#pragma once

#include <cerrno>
#include <string>
#include <system_error>

#include <lookback/record.hpp>

namespace lookback::base {

inline std::string error_text(int code) { return std::generic_category().message(code); }

// Throws "`what`: No space left on device".
[[noreturn]] inline void fail(const std::string& what, int code = errno) {
  throw Error(what + ": " + error_text(code));
}

}  // namespace lookback::base
