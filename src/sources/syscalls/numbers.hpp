// The numbers of this machine's system calls.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "model/system_calls.hpp"

namespace lookback::sources {

struct NumberedCall {
  std::int64_t number;
  std::string_view name;
};

// Those that libc's headers had when Lookback was built.
std::span<const NumberedCall> numbered_calls();

// One that they lack is named by its number.
const model::SystemCall& call_numbered(std::int64_t number);

}  // namespace lookback::sources
