#include "export/digits.hpp"

#include <ctime>

#include <fmt/chrono.h>

namespace lookback::exporting {

std::string SplitTime::second_text() const {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}", fmt::gmtime(static_cast<std::time_t>(seconds)));
}

}  // namespace lookback::exporting
