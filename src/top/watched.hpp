// The processes that `top` shows, read as they run.
#pragma once

#include <deque>

#include "analysis/explanation.hpp"
#include "output/top_output.hpp"
#include "reader/live_process.hpp"

namespace lookback::top {

class Watched {
 public:
  // Throws Error unless one of them is running.
  Watched(const std::vector<std::string>& names, const stream::Selection& selection,
          Duration interval);

  // Reads what is new. Gives a frame if an interval has passed, and once more when all have ended.
  std::optional<output::TopFrame> step();
  // Until the next step is due.
  [[nodiscard]] Duration rest() const;
  [[nodiscard]] bool at_end() const { return at_end_; }

  // As `explain` does, for the slowest span of this name since then.
  [[nodiscard]] std::string explain(const std::string& name, Time since, bool is_open) const;

  [[nodiscard]] stream::Remarks remarks() const;

 private:
  [[nodiscard]] Time now() const { return processes_.front().now(); }

  stream::Selection selection_;
  std::vector<std::string> names_;
  Duration interval_;
  std::deque<SourceLabel> labels_;
  std::deque<reader::LiveProcess> processes_;
  std::optional<analysis::LiveView> view_;
  Time due_{};
  Duration rest_ = std::chrono::milliseconds(1);
  bool at_end_ = false;
};

}  // namespace lookback::top
