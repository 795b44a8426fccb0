#pragma once

#include <string>
#include <string_view>

namespace lookback::output {

std::string gzipped(std::string_view bytes);

}  // namespace lookback::output
