#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

#include "support/end_to_end.hpp"

namespace lookback::testing {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;
using ::testing::UnorderedElementsAre;

// The command line that runs a scenario of programs/.
Arguments program(const Arguments& scenario);

// The values of `key` among the fields of each record.
Json fields(const Records& records, const std::string& key);

// Every tick is as it was written, each writer's are in order, and time never runs backwards.
::testing::AssertionResult ticks_are_sound(const Records& records);

// Status 0, and nothing on standard error.
::testing::AssertionResult is_quiet_success(const Outcome& outcome);

// That status, and one line on standard error that has each of `words`.
::testing::AssertionResult is_refusal(const Outcome& outcome, int status,
                                      std::initializer_list<std::string> words);

std::uint64_t bytes_held(const std::filesystem::path& file);

class Scenarios : public EndToEnd {
 protected:
  struct Run {
    Outcome outcome;
    Records records;
  };

  // Under `lookback record -o trace OPTIONS`. The command must succeed.
  Run record(const Arguments& command, const Arguments& options = {},
             const Environment& environment = {});

  // With nothing else running, and then read by pid. Its buffers are kept.
  Run recover(const Arguments& command, Environment environment = {});

  // What babeltrace2 prints of a trace. It must succeed.
  Outcome babeltrace(const std::string& trace = "trace");

  void remove_buffers();
};

}  // namespace lookback::testing
