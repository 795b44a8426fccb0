// Names a function from its symbol, without malloc.
#pragma once

#include <string_view>

#include "runtime/text.hpp"

namespace lookback::runtime {

using FunctionName = Text<256>;

// With its scope, and without parameters or template arguments: "_ZN2db5queryIiEEvT_" gives
// "db::query". A symbol that it can't read stays as it is.
FunctionName short_name(std::string_view symbol) noexcept;

}  // namespace lookback::runtime
