// Telling people what is wrong with what they typed.
#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>

namespace lookback::filter {

// Throws a UsageError that gives `cause`, then the filter with a caret under the byte at `offset`.
[[noreturn]] void refuse(std::string_view filter, std::size_t offset, std::string_view cause);

// The candidate that takes the fewest typing slips to turn into `word`.
std::optional<std::string> nearest(std::string_view word, const std::set<std::string>& candidates);

}  // namespace lookback::filter
