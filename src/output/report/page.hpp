// Writes the viewer and its data as one HTML file. viewer/src/data/format.ts describes the data.
#pragma once

#include <string_view>

#include "output/report/items.hpp"

namespace lookback::output::report {

// `facts` is JSON. Times in the page count from `origin`. Throws Error, or OutputClosed.
void write_page(int fd, std::string_view facts, const Items& page_items, Time origin);

// Whether a file that starts like this was written by write_page().
bool is_page(std::string_view start);

}  // namespace lookback::output::report
