// Gets buffers out of a core file, without the program's binary.
#pragma once

#include <filesystem>

#include "buffer/buffer.hpp"

namespace lookback::buffer {

// `fd` is an ELF file. Throws Error, with where else to look, if it holds no buffer.
Buffers buffers_in_core(int fd, const std::filesystem::path& path);

}  // namespace lookback::buffer
