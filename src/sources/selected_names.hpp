#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lookback::sources {

// Those of `all` that a list of globs selects. Throws UsageError if the list is malformed, or if a
// glob matches no `what`, such as "system call".
std::vector<std::string> selected_names(std::string_view option, std::string_view globs,
                                        const std::vector<std::string>& all, std::string_view what);

}  // namespace lookback::sources
