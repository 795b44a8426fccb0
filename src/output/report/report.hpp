// A trace as one page for a browser.
#pragma once

#include <string>
#include <vector>

#include "stream/selection.hpp"

namespace lookback::output::report {

struct Request {
  std::string path;  // "-" for standard output
  bool force = false;
  std::uint64_t limit = 0;  // of the items in the page
  std::vector<std::string> sources;
  std::string arguments;  // the sources, as words of a shell
};

// Throws if the page should not or can't be written there. Call it first: reading may take minutes.
void check_output(const Request& request);

// The first of the warnings says what was written.
stream::Remarks write_report(const stream::Trace& trace, const stream::Selection& selection,
                             const Request& request);

}  // namespace lookback::output::report
