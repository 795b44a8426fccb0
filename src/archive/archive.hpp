// `lookback archive`: keeps the history of present and future processes on disk.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "archive/limits.hpp"

namespace lookback::archive {

struct Options {
  std::filesystem::path folder;
  std::string names{};  // globs; empty for all processes
  Limits limits{};
};

// Returns once `must_stop` holds and all is on disk. Throws Error.
void keep(const Options& options, const std::function<bool()>& must_stop);

}  // namespace lookback::archive
