// What a single trace holds when it is opened.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ctf/sidecar.hpp"

namespace lookback::ctf {

struct StreamFile {
  std::filesystem::path path;
  std::uint64_t size = 0;  // how much of it to read
  // Half a packet at its end is no news: the trace is unfinished, or the cut is already reported.
  bool may_end_short = false;
};

struct Contents {
  std::vector<StreamFile> streams;
  Classes classes;
  stream::Fates fates;
  std::vector<std::string> damage;
};

// The stream files as they are, whatever the manifest says.
std::vector<StreamFile> stream_files_in(const std::filesystem::path& folder);

// Checks all but the packets. Throws Error if the format is newer or reading is not allowed.
Contents read_contents(const std::filesystem::path& folder, model::StackPool* stacks);

}  // namespace lookback::ctf
