#pragma once

#include <string>

#include "support/end_to_end.hpp"

namespace lookback::testing {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

class Why : public EndToEnd {
 protected:
  static std::string program(const std::string& name) { return WHY_PROGRAMS "/why_" + name; }

  // Returns once the scenario has said that it is ready.
  [[nodiscard]] Child start_service(const std::string& scenario,
                                    const Environment& environment = {}) const {
    Child service = start({program("service"), scenario}, environment);
    EXPECT_EQ(service.read_line(), "ready");
    return service;
  }

  [[nodiscard]] std::string text_of(const Arguments& arguments) const {
    const Outcome outcome = lookback(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  [[nodiscard]] Json json_of(const Arguments& arguments) const {
    return parse_json(text_of(join(arguments, {"--json"})));
  }

  [[nodiscard]] Json process_in(const std::string& source) const {
    return json_of({"summary", source}).at("processes").at(0);
  }
};

}  // namespace lookback::testing
