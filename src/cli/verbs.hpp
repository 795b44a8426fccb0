// From the words of a command line to the verb that they name.
#pragma once

#include <string>
#include <vector>

namespace lookback::cli {

// Returns the exit status, or throws. `failure_status` is then the status for an Error.
int dispatch(std::vector<std::string> words, int& failure_status);

}  // namespace lookback::cli
