// The other processes of this machine that a source may have talked to.
#pragma once

#include <string>
#include <vector>

#include "stream/event_pairs.hpp"
#include "stream/trace.hpp"

namespace lookback::reader {

// If all of `names` are pids: the other processes, as far as the caller may read them.
std::vector<stream::OpenPeer> possible_peers(const std::vector<std::string>& names,
                                             const std::vector<stream::EventPair>& pairs);

}  // namespace lookback::reader
