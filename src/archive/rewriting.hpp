// Replaces some of an archive's files by one, so that a crash leaves either them or it.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "packed/archive_folder.hpp"

namespace lookback::archive {

// Of the new file, until it is whole.
inline constexpr const char* kRewriteName = "rewriting";

struct Rewrite {
  packed::ArchiveFile to;
  std::size_t block_records;
  // The sources, in their order.
  std::optional<packed::ArchiveFile> copied{};
  std::optional<packed::ArchiveFile> thinned{};
  // These are for thin().
  std::vector<packed::ArchiveFile> earlier{};
  std::uint64_t whole_records = 0;
};

// Throws Error.
std::shared_ptr<packed::File> open_file(const std::filesystem::path& path);

// Gives the damage in the sources, and changes nothing if there is any. It removes none of them.
std::vector<std::string> carry_out(const Rewrite& rewrite);

}  // namespace lookback::archive
