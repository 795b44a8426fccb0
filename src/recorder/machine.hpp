#pragma once

#include "sources/data_source.hpp"

namespace lookback::recorder {

// What this machine allows recording, and then each data source.
std::vector<sources::DoctorLine> examine_machine();

}  // namespace lookback::recorder
