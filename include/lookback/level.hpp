#pragma once

namespace lookback {

// Ordered by severity, so `level >= Level::warn` means warn and error. The values are stored.
enum class Level : unsigned char { trace = 0, debug = 1, info = 2, warn = 3, error = 4 };

}  // namespace lookback
