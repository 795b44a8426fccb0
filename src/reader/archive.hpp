// Archives and compressed files, unpacked through libarchive.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>

#include "base/descriptor.hpp"

namespace lookback::reader {

// A private folder in $TMPDIR that is removed with this object. It is locked meanwhile, so that a
// later process can tell the folder of one that was killed, and remove it.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  base::Descriptor lock_;
};

struct Unpacked {
  TemporaryFolder folder;
  // It holds the archive's files, or the one file that was compressed.
  std::filesystem::path root = folder.path() / "files";
  std::size_t links_left_out = 0;
};

// All that a named pipe gives, or without one standard input, as one file. Throws Error.
std::unique_ptr<Unpacked> save_pipe(const std::optional<std::filesystem::path>& pipe);

// False in a build without libarchive.
bool can_unpack();

// Null if `file` is neither an archive nor compressed, or unless can_unpack(). Throws Error with
// the cause.
std::unique_ptr<Unpacked> unpack(const std::filesystem::path& file);

}  // namespace lookback::reader
