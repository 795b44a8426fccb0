#pragma once

#include <string>

#include "analysis/summary.hpp"
#include "base/json.hpp"

namespace lookback::output {

// `sources` is how the user would name the trace in another command.
std::string summary_text(const analysis::Summary& summary, const std::string& sources);
std::string summary_json(const analysis::Summary& summary);

// The parts of the text, which the report shows too.
std::string ending_sentence(const analysis::ProcessSummary& process);
std::string deadlock_sentence(const analysis::ProcessSummary& process, std::uint32_t tid);
// Indented, and escaped for a terminal.
std::string thread_lines(const analysis::ProcessSummary& process,
                         const analysis::ThreadSummary& thread);
std::string record_text(const Record& record);

// Adds "ending", "exit_status" and "signal".
void add_ending(base::JsonWriter& json, const stream::Fate& fate);

}  // namespace lookback::output
