#include "base/digits.hpp"

#include <ctime>

#include <fmt/chrono.h>

namespace lookback::base {

std::tm utc_parts(std::int64_t seconds) {
  const std::time_t time = seconds;
  std::tm parts{};
  ::gmtime_r(&time, &parts);
  return parts;
}

std::tm local_parts(std::int64_t seconds) {
  const std::time_t time = seconds;
  std::tm parts{};
  ::tzset();
  ::localtime_r(&time, &parts);
  return parts;
}

std::string SplitTime::second_text() const {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}", utc_parts(seconds));
}

}  // namespace lookback::base
