// Where the spans of each name spend their time: in which inner span, and in which wait.
//
// A regression of the 99th percentile is in few spans, and would drown in the mean of all. So the
// times are added up by how long the span took, and can be read for the typical or the slowest.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "state/observer.hpp"

namespace lookback::analysis {

// With nothing set, it is the span's own time.
struct TimeUse {
  auto operator<=>(const TimeUse&) const = default;

  std::string_view child{};      // the span directly inside
  std::string_view innermost{};  // the span that the time was spent in, if that is deeper
  std::string_view wait{};       // a wait_title()
  bool is_queued = false;        // of a span with resumes: between them
};

// The texts in its results last as long as it does.
class Breakdown {
 public:
  // Every begin and every interval, with their kin. A selected span then goes to count() at once.
  void observe_begin(const Record& begin, const state::Kin& kin);
  void observe(const state::Interval& interval);
  void count(const Record& span);

  // The mean nanoseconds, over the spans from one share of them to another: 0.99 to 1 for the
  // slowest in a hundred.
  [[nodiscard]] std::map<TimeUse, double> mean_of(const std::string& name, double from,
                                                  double to) const;

 private:
  using Uses = std::vector<std::pair<TimeUse, Duration>>;
  struct Open {
    std::uint64_t owner = 0;  // the Kin::number of the span that its time goes to
    bool is_resume = false;
    Time idle_since{};
    std::uint32_t resumes = 0;  // that are open
    Uses uses{};
  };
  struct Band {
    std::uint64_t count = 0;
    Uses uses;
  };

  static void add(Uses& uses, const TimeUse& use, Duration time);
  Open* find(std::uint64_t number);

  std::unordered_map<std::uint64_t, Open> open_;
  Uses latest_;  // of the span that has just ended
  std::map<std::string, std::map<std::uint32_t, Band>, std::less<>> bands_;  // by name and duration
  std::set<std::string> waits_;
};

}  // namespace lookback::analysis
