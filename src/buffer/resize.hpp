// Grows and shrinks a ring under its writers. Nothing moves: growing appends to the file, and
// shrinking retires the oldest sub-buffers and gives their memory back.
#pragma once

#include <cstdint>

#include "buffer/buffer.hpp"

namespace lookback::buffer {

// For Control, which holds the lock. Returns the size in whole sub-buffers.
std::uint64_t resize_ring(Buffer& buffer, std::uint32_t channel, std::uint64_t size);

}  // namespace lookback::buffer
