// The tracers of `record`: --sample, --sched, --locks, --alloc, --functions and --branches.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "capture/control.hpp"
#include "capture/recorder.hpp"
#include "cli/child.hpp"
#include "cli/command.hpp"
#include "cli/record_branches.hpp"
#include "symbols/module.hpp"
#include "tracers/kernel_tracer.hpp"

namespace lookback::cli {

// It outlives the recorder and the sink that it is used with.
class RecordTracers {
 public:
  void declare(Parser& parser);
  // Throws UsageError. The rest comes after this.
  void check(bool has_command);

  // These work on a process that has no buffer.
  [[nodiscard]] bool uses_kernel() const { return kernel_.sampling || kernel_.sched; }
  [[nodiscard]] bool needs_no_buffer() const { return uses_kernel() || code_.has_branches(); }
  [[nodiscard]] bool has_branches() const { return code_.has_branches(); }
  [[nodiscard]] bool uses_addons() const { return locks_ || alloc_; }

  // Keeps the add-ons' records, whatever the rules so far do to the program's own.
  void add_rules(capture::RuleList& rules) const;
  // For the command's environment.
  void add_variables(std::vector<std::string>& variables) const;
  // `sink`, behind one that names the add-ons' addresses.
  std::unique_ptr<Sink> with_names(std::unique_ptr<Sink> sink);

  // Releases the child, traced from its exec on. If the kernel refuses, it says so and goes on.
  void release(Child& child, capture::Recorder& recorder);
  // After the recorder has attached to any buffers. It goes on likewise, if there are some.
  void attach(const std::vector<int>& pids, capture::Recorder& recorder);
  [[nodiscard]] bool has_live_process() const;

  // Those that the kernel told of.
  [[nodiscard]] std::size_t process_count() const {
    return std::max(counts().processes, code_.process_count());
  }
  // Lines for the recorder's summary, each after a newline.
  [[nodiscard]] std::string summary() const;
  // The verb that shows the trace best, with its options.
  [[nodiscard]] std::string next_step() const;

 private:
  [[nodiscard]] tracers::KernelCounts counts() const;
  void check_sampling();
  void parse_event(std::string_view text);
  void aim_at_variable(int pid, SamplingOptions& sampling) const;
  void start(int pid, bool from_its_exec, capture::Recorder& recorder);

  Option hertz_;
  Option event_;
  Option every_;
  Option stack_size_;
  Option alloc_every_;
  bool locks_ = false;
  bool alloc_ = false;

  RecordBranches code_;
  tracers::KernelOptions kernel_;
  std::string variable_;  // whose writes are sampled
  symbols::Modules modules_;
  Duration epoch_offset_{};
  std::vector<const tracers::KernelTracer*> started_;  // the recorder owns them
  std::vector<int> attached_;
};

}  // namespace lookback::cli
