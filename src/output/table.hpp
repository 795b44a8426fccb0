#pragma once

#include <string>
#include <vector>

namespace lookback::output {

// Aligned columns under their headings. Each cell is made safe for a terminal.
std::string table(const std::vector<std::vector<std::string>>& rows);

}  // namespace lookback::output
