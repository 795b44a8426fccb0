// What `lookback record` does.
#pragma once

#include "recorder/targets.hpp"

namespace lookback::recorder {

// The exit status when recording a command fails, which few commands use themselves.
inline constexpr int kRecordFailed = 125;

struct RecordOptions {
  ring::Mode mode = ring::Mode::block;
  std::optional<std::uint64_t> size;  // of each process's default channel
  base::Option enable;                // globs
  base::Option filter;
  std::string contexts;
  base::Option channels;  // for a command, as in LOOKBACK_CHANNELS
  TraceOptions trace;
  // Called every few tens of milliseconds. The recording ends once it returns true.
  std::function<bool()> is_enough = [] { return false; };
};

// Runs the command, and records it and its descendants. Returns the exit status to pass on.
// Throws LaunchError, or Error before the command has started.
int record_command(const std::vector<std::string>& command, const RecordOptions& options,
                   ActiveSources sources);

// Records running processes until they end, `duration` has passed, or a
// signal asks to stop.
void record_processes(const RunningProcesses& processes, Duration duration,
                      const RecordOptions& options, ActiveSources sources);

// Adds the variables that set a command's size and its list of channels. Throws UsageError.
void add_geometry(std::optional<std::uint64_t> size, const base::Option& list,
                  std::vector<std::string>& variables);

}  // namespace lookback::recorder
