#pragma once

#include <memory>

#include "output/track_writer.hpp"

namespace lookback::output {

// Chrome's trace event format. Its times count from `start`, since doubles can't hold the epoch's.
std::unique_ptr<TrackWriter> chrome_tracks(int fd, Time start);

}  // namespace lookback::output
