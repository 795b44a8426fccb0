// Keeps dead buffers within their bound, so that a crash loop can't fill memory.
#pragma once

#include <string_view>

#include "runtime/system.hpp"

namespace lookback::runtime {

// Removes dead buffers beyond the bound, those of crashes last, and what nobody will read. Returns
// whether the process has other buffers, as it has after an exec.
bool reap(const File& folder, std::string_view own_name, std::uint64_t nonce) noexcept;

// Removes the dead buffers of the process that `own_name` belongs to.
void remove_earlier_buffers(const File& folder, std::string_view own_name) noexcept;

}  // namespace lookback::runtime
