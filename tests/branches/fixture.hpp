#pragma once

#include <algorithm>
#include <csignal>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "sources/branches/branch_stream.hpp"
#include "support/end_to_end.hpp"

#define SKIP_UNLESS_PRELOADABLE() \
  if (BRANCHES_SANITIZED) GTEST_SKIP() << "a sanitized library can't be preloaded"

#define SKIP_UNLESS_STEPPABLE() \
  if (!sources::why_no_stepping().empty()) GTEST_SKIP() << sources::why_no_stepping()

namespace lookback::testing {

using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Texts = std::vector<std::string>;

inline std::string program(const std::string& name) { return BRANCHES_PROGRAMS "/traced_" + name; }

// `end` is "from" or "to".
inline std::string function_of(const Json& branch, const char* end) {
  return branch[end].value("function", branch[end]["address"].get<std::string>());
}

// "call main leaf"
inline Texts branches_in(const Records& records) {
  Texts texts;
  for (const Json& branch : named(records, "lookback.branch")) {
    texts.push_back(branch["fields"]["how"].get<std::string>() + ' ' + function_of(branch, "from") +
                    ' ' + function_of(branch, "to"));
  }
  return texts;
}

// "main(work(leaf()))". An end without a duration, or under the wrong name, leaves a mark.
inline std::string tree_of(const Records& records) {
  std::string tree;
  Texts open;
  for (const Json& record : records) {
    const std::string name = record["name"];
    if (record["kind"] == "begin") {
      tree += open.emplace_back(name) + '(';
    } else if (record["kind"] == "end") {
      const bool is_paired = record.contains("duration_ns") && !open.empty() && open.back() == name;
      tree += is_paired ? ")" : "!" + name + ")";
      if (is_paired) open.pop_back();
    } else {
      tree += '<' + name + '>';
    }
  }
  return tree;
}

class Traced : public EndToEnd {
 protected:
  // Gives the records, and keeps how `record` ended.
  Records record(const Arguments& options, const Arguments& command, int status = 0) {
    recorded_ =
        lookback(join(join(join({"record", "--force", "-o", "trace"}, options), {"--"}), command));
    EXPECT_EQ(recorded_.status, status) << recorded_;
    return print("trace");
  }

  // Runs a program that is linked with Lookback, and gives its pid as a source.
  std::string run_to_its_end(const Arguments& command, Environment environment = {}) {
    environment["LOOKBACK_KEEP"] = "always";
    Child child = start(command, environment);
    const std::string source = "pid:" + child.pid_text();
    recorded_ = child.finish();
    return source;
  }

  Outcome recorded_;
};

}  // namespace lookback::testing
