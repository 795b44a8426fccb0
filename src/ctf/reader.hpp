#pragma once

#include <filesystem>
#include <memory>

#include <lookback/record.hpp>

namespace lookback::ctf {

// Streams a trace folder, or the pieces of a rotated one, as it is at the time of the call.
// Durations are not stored: see model::pair_spans(). Throws Error if `folder` is no trace, can't
// be read, or has a newer format. Anything else that is wrong is in Source::damage().
std::unique_ptr<Source> open_trace(const std::filesystem::path& folder);

}  // namespace lookback::ctf
