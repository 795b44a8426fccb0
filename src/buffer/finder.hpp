// Finds buffers: in the buffer folder, and through /proc wherever a running process has its own.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "buffer/buffer.hpp"

namespace lookback::buffer {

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

// It and the others, opened for reading, oldest first.
Buffers buffers_of_same_process(const std::shared_ptr<Buffer>& found);

// The buffers that the process with this pid, as this machine numbers it, has mapped.
Buffers mapped_buffers(std::uint32_t pid, Access access);

// A running process whose buffer file was removed, as logind and tmpfiles do.
struct RemovedBuffer {
  std::uint32_t pid;
  std::string process_name;
  std::filesystem::path path;
  std::shared_ptr<Buffer> buffer;  // null without the privilege to open it through /proc
};

// Those whose files were in one of `folders`, or anywhere if that is empty.
std::vector<RemovedBuffer> removed_buffers(const std::vector<std::filesystem::path>& folders);

// The pids in /proc.
std::vector<std::uint32_t> running_pids();

// "41" or "pid:41". Throws UsageError if the text is a number and also a path.
std::optional<std::uint32_t> parse_pid(std::string_view text);

enum class Wanted : std::uint8_t { any, running };

// All the buffers of one process, oldest first. It is named by a pid, or by a buffer's path. Throws
// Error if there is none, or more than one such process.
Buffers find_process(std::string_view process, Access access, Wanted wanted);

}  // namespace lookback::buffer
