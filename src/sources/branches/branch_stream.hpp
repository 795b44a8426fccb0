// The sources of branches that need nothing compiled into the program.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/tracer.hpp>

#include "sources/perf/perf_messages.hpp"
#include "sources/perf/pump.hpp"

namespace lookback::sources {

struct BranchRequest {
  TracerTarget target;
  BranchOptions options;
  bool with_children = false;
  bool from_its_exec = false;  // it is held before an exec, and that is where to start
};

// Starts paused. Destroying it lets the target go on as if it had never been traced.
class BranchStream {
 public:
  BranchStream() = default;
  BranchStream(const BranchStream&) = delete;
  BranchStream& operator=(const BranchStream&) = delete;
  virtual ~BranchStream() = default;

  // Appends what is new, each thread's in its order. Branches are in PerfSample::branches.
  virtual void collect(std::vector<PerfMessage>& messages) = 0;
  virtual void set_running(bool running) = 0;
  // Has the pump woken when collect() is due.
  virtual void watch_with(Pump& /*pump*/) {}
  // Sentences for the user, each given once.
  virtual std::vector<std::string> take_notes() { return {}; }
};

// Empty if this build can step.
std::string_view why_no_stepping();

// These throw Error, with the reason why this machine or this target doesn't allow it.
std::unique_ptr<BranchStream> start_stepping(const BranchRequest& request);
std::unique_ptr<BranchStream> start_hardware_branches(const BranchRequest& request);

// The options' own source, or the best for the program in that file. Throws UsageError.
BranchSource choose_source(const BranchOptions& options, const std::string& program);

}  // namespace lookback::sources
