// What the processes and their threads were at, when a reading ends.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "analysis/activity.hpp"
#include "model/kept_record.hpp"
#include "state/observer.hpp"
#include "stream/fate.hpp"

namespace lookback::analysis {

struct OpenInterval {
  model::KeptRecord begin;
  Duration length{};         // so far
  bool is_in_doubt = false;  // its end may be among lost records
};

struct ThreadSummary {
  ThreadName name;
  std::vector<OpenInterval> spans{};  // the oldest first
  std::uint64_t more_spans = 0;       // open, and past the limit
  std::optional<OpenInterval> wait{};
  std::optional<model::KeptRecord> last_event{};
  std::optional<model::KeptRecord> last_sample{};  // unless the thread has waited since
};

struct ProcessSummary {
  Origin origin;  // without a thread
  const SourceLabel* source = nullptr;
  stream::Fate fate{};
  Time last_seen{};
  std::optional<model::KeptRecord> death{};
  std::map<std::uint32_t, ThreadSummary> threads{};
  // In each, every thread waits for the next, and the last for the first.
  std::vector<std::vector<std::uint32_t>> deadlocks{};
  std::vector<model::KeptRecord> errors{};  // the latest few
  std::uint64_t error_count = 0;
};

class LastState {
 public:
  // Every interval, and then the records that are selected.
  void observe(const state::Interval& interval);
  void consider_error(const Record& record);

  std::vector<ProcessSummary> finish(const stream::Fates& fates);

 private:
  ProcessSummary& process_of(const Record& record);

  std::map<std::uint32_t, ProcessSummary> processes_;
};

}  // namespace lookback::analysis
