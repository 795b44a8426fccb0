#pragma once

#include <memory>

#include "export/timeline.hpp"

namespace lookback::exporting {

// Chrome's trace event format. Its times count from `start`, since doubles can't hold the epoch's.
std::unique_ptr<Timeline> chrome_timeline(int fd, Time start);

}  // namespace lookback::exporting
