#pragma once

#include <memory>

#include <lookback/record.hpp>

#include "ctf/contents.hpp"
#include "stream/batch.hpp"

namespace lookback::ctf {

// The records of one stream file, a packet in memory at a time. `classes` outlives it.
std::unique_ptr<Source> read_stream(const StreamFile& stream, const Classes& classes);

}  // namespace lookback::ctf
