// Finds buffers: in the buffer folder, and through /proc wherever a running process has its own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "capture/buffer.hpp"

namespace lookback::capture {

// LOOKBACK_DIR, or the default.
std::filesystem::path buffer_folder();

// That one, and for root without LOOKBACK_DIR every user's default folder.
std::vector<std::filesystem::path> folders_to_search();

// The paths of the buffer files in `folder` whose names start with `prefix`.
std::vector<std::filesystem::path> buffer_files(const std::filesystem::path& folder,
                                                std::string_view prefix = {});

// Its own file and, beside it, those from before and after an exec and those of plugins.
std::vector<std::filesystem::path> files_of_same_process(const Buffer& buffer);

// Opens a file that a search found, following no link. Null if it has gone, is no regular file of
// the folder's owner, or is not set up yet. Throws Error if it can't be read.
std::shared_ptr<Buffer> open_found(const std::filesystem::path& path, Access access);

// The buffers that the process with this pid, as this machine numbers it, has mapped.
Buffers mapped_buffers(std::uint32_t pid, Access access);

// "41" or "pid:41". Throws UsageError if the text is a number and also a path.
std::optional<std::uint32_t> parse_pid(std::string_view text);

enum class Wanted : std::uint8_t { any, running };

// All the buffers of one process, oldest first. It is named by a pid, or by a buffer's path. Throws
// Error if there is none, or more than one such process.
Buffers find_process(std::string_view process, Access access, Wanted wanted);

// "running", "exited with status 3" or "dead".
std::string state_of(const Buffer& buffer);

}  // namespace lookback::capture
