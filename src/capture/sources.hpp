// Opens whatever a user names as a source.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/reader.hpp>

#include "model/selection.hpp"

namespace lookback::capture {

struct OpenedSource {
  std::unique_ptr<Source> records;   // without durations
  std::vector<std::string> notes{};  // what the user should know about it
  std::string host{};                // the machine that it is from; empty if unknown
};

// A trace folder, a pid, a buffer file or a core file. Throws Error with the cause.
OpenedSource open_source(std::string_view name);

// Throws UsageError for any part that is malformed.
model::Selection parse_selection(const Selection& selection);

}  // namespace lookback::capture
