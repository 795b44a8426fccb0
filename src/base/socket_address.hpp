#pragma once

#include <string>

#include "base/bytes.hpp"

namespace lookback::base {

// Of a sockaddr: "10.0.0.1:80", "[::1]:80", a path or "@name". Empty for anything else.
std::string socket_address_text(ByteView address);

}  // namespace lookback::base
