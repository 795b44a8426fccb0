// Which threads are inside the spans that `--span` names.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "state/tracker.hpp"
#include "stream/period.hpp"
#include "stream/selection.hpp"

namespace lookback::analysis {

// A span with an id covers the threads that work on it, as its critical path has them, and all its
// resumes.
class SpanScope {
 public:
  // A filter may name a span's duration or a field of its end, which is not known while the span
  // runs. So with a filter, this reads the trace once to find the spans that it picks.
  SpanScope(const stream::Trace& trace, std::string name, const std::string& filter, Time until);

  // As for a state::Observer.
  void on_begin(const Record& begin, std::uint64_t ordinal);

  [[nodiscard]] bool covers(const Record& record, const state::Tracker& tracker) const;
  [[nodiscard]] std::uint64_t spans_seen() const { return seen_; }
  [[nodiscard]] std::uint64_t spans_picked() const { return picked_count_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  [[nodiscard]] bool picks(const EventType& type, std::uint64_t ordinal) const;
  [[nodiscard]] bool is_picked(std::uint64_t ordinal) const;
  void find_work();

  std::string name_;
  std::optional<std::vector<bool>> picked_;  // by ordinal; without a filter, all are
  std::vector<std::string> warnings_;
  std::uint64_t seen_ = 0;
  std::uint64_t picked_count_ = 0;
  const stream::Trace& trace_;
  Time until_;
  // The work on the spans with an id, by thread. It is found when the first of them begins.
  std::optional<std::unordered_map<std::uint64_t, stream::Periods>> work_;
};

}  // namespace lookback::analysis
