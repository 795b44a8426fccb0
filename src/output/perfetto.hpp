#pragma once

#include <memory>

#include "output/track_writer.hpp"

namespace lookback::output {

// Perfetto's protocol buffers. `start` is no later than any record.
std::unique_ptr<TrackWriter> perfetto_tracks(int fd, Time start);

}  // namespace lookback::output
