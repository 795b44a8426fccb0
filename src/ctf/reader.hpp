#pragma once

#include <filesystem>
#include <memory>

#include <lookback/record.hpp>

#include "model/stacks.hpp"
#include "stream/batch.hpp"

namespace lookback::ctf {

// Streams a trace folder, or the pieces of a rotated one, as it is at the time of the call.
// Durations are not stored: see stream::pair_spans(). Throws Error if `folder` is no trace, can't
// be read, or has a newer format. Anything else that is wrong is in Source::damage().
// Its stacks go into `stacks`. With null there, the records come without them.
std::unique_ptr<stream::BatchSource> open_trace(
    const std::filesystem::path& folder, model::StackPool* stacks = &model::lasting_stacks());

}  // namespace lookback::ctf
