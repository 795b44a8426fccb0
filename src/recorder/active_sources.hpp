// The data sources that one recording uses, taken through their steps together.
#pragma once

#include <set>

#include "recorder/child.hpp"
#include "sources/data_source.hpp"

namespace lookback::recorder {

class ActiveSources {
 public:
  struct Active {
    std::unique_ptr<sources::DataSource> source;
    sources::Needs needs;
  };

  // Keeps those of `declared` that their options ask for. Throws UsageError.
  ActiveSources(std::vector<std::unique_ptr<sources::DataSource>> declared, bool has_command);

  [[nodiscard]] const std::vector<Active>& all() const { return active_; }
  // The option of the first source that has this need, or null.
  [[nodiscard]] const std::string* option_with(bool sources::Needs::*need) const;

  void join(sources::Recording& recording);
  // Starts those that can on a command that is held before its exec.
  void start_early(const Child& child, sources::Recording& recording);
  // Lets the command run, and starts the rest.
  void release(Child& child, sources::Recording& recording);
  // Starts them on a running process.
  void attach(const sources::Target& target, sources::Recording& recording);
  [[nodiscard]] bool has_live_process() const;

 private:
  void start_on(const Child& child, bool is_loaded, sources::Recording& recording);

  std::vector<Active> active_;
  std::set<int> attached_;
};

}  // namespace lookback::recorder
