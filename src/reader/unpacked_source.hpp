// The source that an archive or a compressed file holds.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>

#include "reader/archive.hpp"
#include "reader/open.hpp"

namespace lookback::reader {

// Finds the one source among the files, and opens it with `open`. The files last as long as any
// reading of it does, and every message has `name` in place of their temporary path.
OpenedSource open_unpacked(std::unique_ptr<Unpacked> files, const std::string& name,
                           const std::function<OpenedSource(const std::filesystem::path&)>& open);

}  // namespace lookback::reader
