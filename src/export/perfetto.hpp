#pragma once

#include <memory>

#include "export/timeline.hpp"

namespace lookback::exporting {

// Perfetto's protocol buffers. `start` is no later than any record.
std::unique_ptr<Timeline> perfetto_timeline(int fd, Time start);

}  // namespace lookback::exporting
