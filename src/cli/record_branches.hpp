// The tracers of `record` that follow the code: --branches and --functions.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <lookback/tracer.hpp>

#include "capture/control.hpp"
#include "capture/recorder.hpp"
#include "cli/command.hpp"
#include "symbols/module.hpp"

namespace lookback::cli {

// It outlives the recorder that it is used with.
class RecordBranches {
 public:
  void declare(Parser& parser);
  // Throws UsageError. The rest comes after this.
  void check();

  [[nodiscard]] bool has_branches() const { return branches_; }
  [[nodiscard]] bool has_functions() const { return functions_; }
  // What to preload, so that a program that isn't linked with Lookback has its hooks.
  [[nodiscard]] std::vector<std::filesystem::path> libraries() const;
  void add_rules(capture::RuleList& rules) const;

  // With `program`, the process is a child that is about to execute that file.
  void start(int pid, const Option& program, capture::Recorder& recorder);

  // `sink`, behind one that counts branches and calls.
  std::unique_ptr<Sink> with_counts(std::unique_ptr<Sink> sink);
  [[nodiscard]] std::size_t process_count() const;
  // Lines for the recorder's summary, each after a newline.
  [[nodiscard]] std::string summary() const;

 private:
  class Feed;
  class Counter;

  bool branches_ = false;
  bool functions_ = false;
  Option within_;
  Option source_;
  Option depth_;

  BranchOptions options_;
  std::vector<std::byte> depth_filter_;
  std::vector<BranchSource> chosen_;
  symbols::Modules modules_;
  std::vector<const Feed*> feeds_;  // the recorder owns them
  std::uint64_t branch_count_ = 0;
  std::uint64_t call_count_ = 0;
};

}  // namespace lookback::cli
