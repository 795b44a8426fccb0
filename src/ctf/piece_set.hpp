#pragma once

#include <memory>
#include <vector>

#include <lookback/record.hpp>

#include "ctf/folder.hpp"

namespace lookback::ctf {

// The pieces of a rotated trace as one source. Pieces may overlap in time; each is open only from
// its first record to its last.
std::unique_ptr<Source> read_pieces(const std::vector<Piece>& pieces);

}  // namespace lookback::ctf
