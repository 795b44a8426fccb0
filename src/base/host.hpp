#pragma once

#include <sys/utsname.h>

#include <string>

namespace lookback::base {

// The name of this machine, or empty.
inline std::string own_host() {
  utsname machine{};
  return ::uname(&machine) == 0 ? machine.nodename : "";
}

}  // namespace lookback::base
