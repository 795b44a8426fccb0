#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

#include <lookback/record.hpp>

namespace lookback::buffer {

// How long a follower rests between looks. Writers don't know of followers and wake none, so it
// looks often while records come and seldom while they don't.
class Pace {
 public:
  static constexpr Duration kLongest = std::chrono::milliseconds(16);

  void found_records() { rest_ = kShortest; }

  void rest(Duration at_most = kLongest) {
    std::this_thread::sleep_for(std::min(rest_, at_most));
    rest_ = std::min(2 * rest_, kLongest);
  }

 private:
  static constexpr Duration kShortest = std::chrono::microseconds(250);

  Duration rest_ = kShortest;
};

}  // namespace lookback::buffer
