// The code that stepped processes have mapped, and where in it the stepper must catch them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "sources/branches/function_finder.hpp"
#include "sources/branches/step_log.hpp"

namespace lookback::sources {

// Of one process.
struct MappedCode {
  [[nodiscard]] bool holds(std::uint64_t address) const;

  std::vector<symbols::Mapping> mappings{};
  bool may_have_changed = true;
  std::vector<std::uint64_t> entries{};      // of the function
  std::vector<std::uint64_t> breakpoints{};  // those, and the loader's signal to debuggers
};

class CodeReader {
 public:
  // Without a `function` there are no breakpoints.
  CodeReader(const std::string& function, std::size_t most_breakpoints, StepLog& log)
      : name_(function), most_breakpoints_(most_breakpoints), log_(log), function_(function) {}

  // Reads the mappings if they may have changed, and logs the new ones. True if the breakpoints
  // are now others.
  bool refresh(StepLog::Thread thread, MappedCode& code);
  // In any process so far.
  [[nodiscard]] bool has_found_function() const { return was_found_; }

 private:
  void find_entries(MappedCode& code);

  std::string name_;
  std::size_t most_breakpoints_;
  StepLog& log_;
  FunctionFinder function_;
  FunctionFinder loader_signal_{"_dl_debug_state"};
  bool was_found_ = false;
};

}  // namespace lookback::sources
