// Writes the viewer and its data as one HTML file. viewer/src/data/format.ts describes the data.
#pragma once

#include <string_view>

#include "report/timeline.hpp"

namespace lookback::report {

// `facts` is JSON. Times in the page count from `origin`. Throws Error, or OutputClosed.
void write_page(int fd, std::string_view facts, const Timeline& timeline, Time origin);

// Whether a file that starts like this was written by write_page().
bool is_page(std::string_view start);

}  // namespace lookback::report
