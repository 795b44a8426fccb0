// Trace folders as a whole: telling one, and making room for one.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace lookback::ctf {

// Creates `folder` (0700) and its parents. Throws Error if it holds anything, unless `force`,
// which removes the files of an earlier trace or set of pieces and nothing else. A trace that is
// still being written is refused even then.
void prepare_output(const std::filesystem::path& folder, bool force);

// Whether `folder` is a trace that Lookback wrote, or holds the pieces of a rotated one.
bool is_trace(const std::filesystem::path& folder);

// Throws Error if a piece in `folder` is a link to something else, or to nothing.
void refuse_broken_links(const std::filesystem::path& folder);

enum class TraceState : std::uint8_t {
  finished,
  being_written,
  unfinished,  // its writer was killed or failed; it reads up to its last whole packet
};

// Of a folder for which is_trace() holds.
TraceState state_of(const std::filesystem::path& folder);

// The rest serves the writers and readers of this folder.

// Sorted. Throws Error if `folder` can't be listed.
std::vector<std::string> names_in(const std::filesystem::path& folder);

// As is_trace(), but not for a set of pieces.
bool is_single_trace(const std::filesystem::path& folder);

struct PieceFolder {
  std::uint64_t number = 0;
  std::filesystem::path folder;
};

// The name of a piece's sub-folder.
std::string piece_name(std::uint64_t number);
// The pieces in `folder`, by rising number.
std::vector<PieceFolder> pieces_in(const std::filesystem::path& folder);

// Removes the files of the single trace in `folder`, and no other.
void remove_trace(const std::filesystem::path& folder);
// Also removes the folder, if that leaves it empty.
void remove_piece(const std::filesystem::path& piece);

// Marks `folder` as being written while the descriptor is open. Throws Error if it already is.
base::Descriptor lock_for_writing(const std::filesystem::path& folder);

}  // namespace lookback::ctf
