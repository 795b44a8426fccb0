// The running processes that a recording attaches to: by pid, as children of those, and by name.
#pragma once

#include <list>
#include <map>
#include <string>
#include <vector>

#include "recorder/recorder.hpp"
#include "recorder/temporary_settings.hpp"

namespace lookback::recorder {

struct RunningProcesses {
  std::string list{};  // of pids or buffer files, with commas between them
  bool with_children = false;
  std::string names{};  // globs; processes that start later count too
};

class Targets {
 public:
  // How the processes that have a buffer are set up, for as long as this lasts.
  struct Settings {
    buffer::RuleList rules;
    std::optional<std::uint64_t> size;
    base::Option filter;
  };

  // Attaches to those that run now. Throws Error.
  Targets(RunningProcesses wanted, Settings settings, Recorder& recorder, ActiveSources& sources,
          sources::Recording& recording);

  // Changes the processes' settings, until this is destroyed.
  void apply_settings();
  // Attaches to those of the names that have started since.
  void look_for_more(TraceOutput& output);
  void report_if_none() const;
  // Whether there is nothing left to record, now or later.
  [[nodiscard]] bool have_ended() const;

 private:
  void add_listed(const std::string& process);
  bool attach_buffers(int pid);
  void attach_sources(const std::vector<int>& pids);
  [[nodiscard]] std::vector<int> pids_by_name() const;
  void mention_children() const;

  RunningProcesses wanted_;
  Settings settings_;
  Recorder& recorder_;
  ActiveSources& sources_;
  sources::Recording& recording_;
  bool is_from_outside_ = sources_.option_with(&sources::Needs::from_outside) != nullptr;

  std::vector<int> listed_;
  std::map<int, bool> known_;  // by pid, whether its buffer has been found
  buffer::Buffers new_buffers_;
  std::list<TemporarySettings> applied_;
  Duration looked_at_{};
  bool has_had_any_ = false;
};

}  // namespace lookback::recorder
