#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "e2e/fixture.hpp"

namespace lookback::testing {

// For tests that look into programs/service.cpp while it runs.
class Live : public EndToEnd {
 protected:
  void launch(const Environment& environment = {}, const Arguments& command = {CONTROL_SERVICE});
  Child& service() { return service_.value(); }
  std::string pid() { return service().pid_text(); }

  // Returns when the service has done it, with its answer.
  std::uint64_t tell(const std::string& order);

  // `lookback VERB PID ARGUMENTS`.
  Outcome attempt(const std::string& verb, const Arguments& arguments = {});
  // The same, and it must succeed.
  Outcome control(const std::string& verb, const Arguments& arguments = {});

  // The names of what the order records now. It clears the buffer.
  std::vector<std::string> recorded_by(const std::string& order);

  // From `list --json`.
  Json listed(const std::string& type, const std::string& name);

  // Starts `lookback VERB ARGUMENTS`, and waits until its standard error has `sign`.
  Child start_until(const Arguments& arguments, const std::string& sign);

 private:
  std::optional<Child> service_;
};

// In this environment, `lookback` makes the file "held" when it first needs symbols, and then waits
// for the file "go".
inline Environment slow_symbols() {
  return {{"LD_PRELOAD", CONTROL_SLOW_SYMBOLS}, {"ASAN_OPTIONS", "verify_asan_link_order=0"}};
}

// The last whole line of programs/follower.cpp.
struct Progress {
  explicit Progress(const std::string& out);

  std::uint64_t read = 0;
  std::uint64_t accounted = 0;
  std::string cursor;
};

// The JSON lines that a running `tail --json` writes, up to one for which `is_last` holds.
template <class IsLast>
Records read_until(Child& tail, IsLast is_last) {
  Records records;
  do {
    records.push_back(parse_json(tail.read_line()));
  } while (!is_last(records.back()));
  return records;
}

Records read_until_named(Child& tail, const std::string& name);

}  // namespace lookback::testing
