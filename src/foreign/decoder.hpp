// Drives libbabeltrace2, in the child process.
#pragma once

#include <filesystem>
#include <vector>

#include "foreign/wire.hpp"

namespace lookback::foreign {

// Sends the events and losses of all streams in time order. A damaged stream ends early, and the
// others go on. Throws Error if a trace can't be opened. Standard error must be a file that can be
// read back. It frees little, since the process ends next.
void decode(const std::vector<std::filesystem::path>& folders, Outbox& outbox);

}  // namespace lookback::foreign
