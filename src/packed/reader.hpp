// Reads packed files. Blocks that a reading doesn't need are passed over, and the next ones are
// decoded on other threads while the present one is used.
#pragma once

#include <memory>

#include "model/stacks.hpp"
#include "packed/file.hpp"
#include "stream/batch.hpp"

namespace lookback::packed {

// With one, it takes the least memory.
enum class Threads : std::uint8_t { one, several };

// Of two fates of a process, that of the later file is the later one. Without `stacks`, records
// have none.
std::unique_ptr<stream::BatchSource> read_files(Files files, model::StackPool* stacks,
                                                Threads threads = Threads::several);

}  // namespace lookback::packed
