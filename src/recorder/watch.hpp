// What `lookback watch` does around finding incidents: it names their folders, tells the user of
// each, and runs their command.
#pragma once

#include "base/options.hpp"
#include "recorder/record.hpp"
#include "recorder/watcher.hpp"

namespace lookback::recorder {

struct WatchOptions {
  RunningProcesses processes;
  std::vector<std::string> watched_command;  // in place of those
  std::filesystem::path folder;
  bool force = false;
  bool is_packed = false;
  Selection trigger;  // as the user gave it
  Duration before;
  Duration after;
  std::size_t memory = std::size_t{128} << 20;  // for the records of data sources
  std::uint64_t count = UINT64_MAX;
  std::vector<std::string> command;  // run on each incident, if there is one
  std::function<void(const std::filesystem::path&)> on_saved;
};

struct WatchResult {
  std::vector<std::string> damage{};
  int status = 0;  // of a watched command
};

// One process with only its own records is read like `tail` reads it. Anything more is recorded
// like `record` does, into memory.
WatchResult watch(WatchOptions options, ActiveSources sources);

}  // namespace lookback::recorder
