// The options that `record` and `watch` share: the data sources, and which processes to attach to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "cli/options.hpp"
#include "recorder/targets.hpp"
#include "sources/all_sources.hpp"

namespace lookback::cli {

class SourceOptions {
 public:
  void declare(Parser& parser) {
    parser.flag("--children", with_children_, "Attach to the processes' present children too");
    parser.repeated_option("--name", "GLOB", names_,
                           "Attach to the processes of this name, now and as they start");
    for (const auto make : sources::kAllSources) sources_.emplace_back(make())->declare(parser);
  }

  [[nodiscard]] bool has_names() const { return !names_.empty(); }

  [[nodiscard]] recorder::RunningProcesses processes(std::string list) const {
    return {std::move(list), with_children_, process_names_value(names_)};
  }

  // Can be called once.
  recorder::ActiveSources take_sources(bool has_command) {
    return {std::move(sources_), has_command};
  }

 private:
  bool with_children_ = false;
  std::vector<std::string> names_;
  std::vector<std::unique_ptr<sources::DataSource>> sources_;
};

}  // namespace lookback::cli
