#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/activity.hpp"

namespace lookback::analysis {

// The spans that one thread is in, and the time spent under each such path.
class SpanPath {
 public:
  struct Account {
    ByState time;
    Duration sampled{};  // the CPU time that samples stand for, taken in State::unknown
  };

  // Takes a begin or an end of the thread.
  void observe(const Record& edge);
  // From here on, paths start inside the span that has just begun.
  void restart();
  // After a loss, the thread may be in spans whose begins are missing.
  void lose_track();

  Account& account();
  [[nodiscard]] std::vector<std::string> names() const;

  // Moves each account's sampled time from unknown to running. The longest part is first.
  void summarise(Activity& activity) const;

 private:
  struct Open {
    std::string_view name;  // of an interned type
    std::uint64_t number;
  };
  using Key = std::vector<std::string_view>;

  std::vector<Open> open_;
  bool is_lost_ = false;
  std::map<Key, Account> accounts_;
  Account lost_;
  Account* current_ = nullptr;
};

}  // namespace lookback::analysis
