#pragma once

#include <memory>
#include <vector>

#include <lookback/record.hpp>

#include "ctf/folder.hpp"
#include "model/stacks.hpp"
#include "stream/batch.hpp"

namespace lookback::ctf {

// The pieces of a rotated trace as one source. Pieces may overlap in time; each is open only from
// its first record to its last.
std::unique_ptr<stream::BatchSource> read_pieces(const std::vector<PieceFolder>& pieces,
                                                 model::StackPool* stacks);

}  // namespace lookback::ctf
