#pragma once

#include <chrono>
#include <memory>

#include "stream/batch.hpp"

namespace lookback::reader {

// `source`, which tells a terminal how far it has got, from a second after `start` on. It gives a
// share only if it `knows_extent` without reading.
std::unique_ptr<stream::BatchSource> with_progress(std::unique_ptr<Source> source,
                                                   std::chrono::steady_clock::time_point start,
                                                   bool knows_extent);

}  // namespace lookback::reader
