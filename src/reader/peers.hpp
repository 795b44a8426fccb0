// The other processes of this machine that a source may have talked to.
#pragma once

#include <string>
#include <vector>

namespace lookback::reader {

// If all of `names` are pids: the buffer files of the other processes, as far as the caller may
// read them.
std::vector<std::string> possible_peers(const std::vector<std::string>& names);

}  // namespace lookback::reader
