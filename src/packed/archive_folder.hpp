// The folder that `lookback archive` keeps. docs/packed-format.md describes it.
//
//   lookback-archive                    the version, and the lock of whoever keeps it
//   server-4121-9f3c.../                one process
//       00000001-00000007.thin.lbp      what was left of its first seven files
//       00000008-00000008.lbp
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "packed/file.hpp"

namespace lookback::packed {

inline constexpr const char* kArchiveMarker = "lookback-archive";

// A process's files are numbered. One that replaces some has all their numbers, so that a crash
// before those are removed makes no record count twice.
struct ArchiveFile {
  [[nodiscard]] std::filesystem::path path() const;

  std::filesystem::path folder;
  std::uint64_t first = 1;
  std::uint64_t last = 1;
  bool is_thinned = false;
};

// In order. Those that another has replaced go to `replaced`.
std::vector<ArchiveFile> archive_files_in(const std::filesystem::path& process_folder,
                                          std::vector<ArchiveFile>* replaced = nullptr);
std::vector<std::filesystem::path> process_folders_in(const std::filesystem::path& archive);

std::string archive_marker_text();
// Of the whole or of one process's folder. Throws Error if it has a newer format.
bool is_archive(const std::filesystem::path& folder);

// How far a process has been saved. It is the bookmark of its last file.
struct SavedUpTo {
  static std::optional<SavedUpTo> of(const Directory& file);
  [[nodiscard]] std::string text() const;

  bool is_end = false;
  std::string cursor;
  std::vector<std::uint64_t> buffers;  // their nonces
};

struct OpenedArchive {
  Files files;
  std::vector<std::string> notes;
};
// It may be in use. Throws Error.
OpenedArchive open_archive(const std::filesystem::path& folder);

}  // namespace lookback::packed
