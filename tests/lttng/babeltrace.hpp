// Compares Lookback's records with what babeltrace2 prints.
#pragma once

#include <string>

#include "support/child.hpp"
#include "support/records.hpp"

namespace lookback::testing {

// The command whose output expect_same_as_babeltrace() takes.
Arguments babeltrace_command(const std::string& trace);

// The same events in the same order, with equal times, names, contexts and fields; and the same
// count of discarded events.
void expect_same_as_babeltrace(const Records& records, const Outcome& printed);

}  // namespace lookback::testing
