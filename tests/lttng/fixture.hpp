// What the tests beside LTTng and babeltrace2 share.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "support/end_to_end.hpp"

namespace lookback::testing {

inline const std::string kProgramSources = SOURCE_ROOT "/tests/lttng/programs";

// Throws unless its status is 0. Gives its standard output.
std::string succeeded(const Outcome& outcome);

class BesideLttng : public EndToEnd {
 protected:
  // Why this machine can't run a program under LTTng, if it can't.
  [[nodiscard]] std::optional<std::string> why_no_lttng() const;

  // Builds programs/every_macro.c against LTTng-UST and records it with a session daemon of its
  // own. Gives the session's folder.
  [[nodiscard]] std::string lttng_trace_of_every_macro(const Arguments& contexts = {});

  // Records a program into the folder "trace".
  [[nodiscard]] Records recorded(const Arguments& program, const Arguments& options = {}) const;

  // The name and the payload of each event, as babeltrace2 prints them.
  [[nodiscard]] std::vector<std::string> babeltrace_payloads(const std::string& trace) const;

  // Runs a compiler with the flags of lookback-lttng.
  void compile(const Arguments& command) const;

 private:
  TemporaryFolder lttng_home_{std::filesystem::temp_directory_path()};
};

}  // namespace lookback::testing
