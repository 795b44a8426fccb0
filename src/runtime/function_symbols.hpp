// The symbols of a module's functions, by address. Its file stays mapped, and no descriptor open.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/traced_code.hpp"

namespace lookback::runtime {

// Empty if the module's file is stripped, is out of reach or is no longer the one that was loaded.
std::string_view symbol_at(TracedModule& module, std::uintptr_t address) noexcept;

}  // namespace lookback::runtime
