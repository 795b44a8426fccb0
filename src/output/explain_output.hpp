#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "analysis/verdict.hpp"
#include "base/json.hpp"

namespace lookback::output {

// "inner < outer < ...", with at most that many functions.
std::string stack_line(const std::vector<std::string>& functions, std::size_t most = 8);
// Adds "call" and "object" for a wait of the profile library, and "lock" for any.
void add_awaited(base::JsonWriter& json, const analysis::Awaited& object);
// As in JSON: a state's name, or "page_faults".
std::string_view cause_of(const analysis::Finding& finding);

std::string explanation_text(const analysis::Explanation& explanation,
                             const std::vector<std::string>& notes);
std::string explanation_json(const analysis::Explanation& explanation,
                             const std::vector<std::string>& notes);

}  // namespace lookback::output
