#pragma once

#include <cstdint>
#include <filesystem>

namespace lookback::buffer {

// A buffer is sparse, so a size beyond what the machine has would fail only later, as lost records.
// Throws Error, naming both figures, unless `size` less the `held` bytes of it fit in `folder`.
void check_room(const std::filesystem::path& folder, std::uint64_t size, std::uint64_t held = 0);

}  // namespace lookback::buffer
