// A file in Chrome's JSON trace format as a source.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "stream/batch.hpp"

namespace lookback::foreign {

struct ChromeTrace {
  std::function<std::unique_ptr<stream::BatchSource>()> read;  // each call starts a new reading
  std::vector<std::string> notes;                              // what the user should know
};

// Nothing if `file` is not in this format. Throws Error if it can't be read.
std::optional<ChromeTrace> open_chrome_trace(const std::filesystem::path& file);

}  // namespace lookback::foreign
