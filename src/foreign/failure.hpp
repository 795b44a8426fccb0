// Why a call of libbabeltrace2 failed, in the child process.
#pragma once

#include <string>

namespace lookback::foreign {

struct Failure {
  bool is_damage;      // false if the system refused a file, which may well be sound
  std::string reason;  // a sentence without its full stop
};

// Clears the library's error and its log, which is standard error.
Failure take_failure();

}  // namespace lookback::foreign
