// What the command says. Results go to standard output, and all else to standard error.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/console.hpp"

namespace lookback::cli {

using base::say;

// Throws OutputClosed if nobody reads it.
void write_out(std::string_view text);

// A quiet process gives no write that would fail.
bool output_is_closed();

// Says each sentence, and returns the exit status that they call for.
int report_damage(const std::vector<std::string>& damage);

}  // namespace lookback::cli
