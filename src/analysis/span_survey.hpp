// The first reading of `explain`: which span to explain, and which to compare it with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "model/kept_record.hpp"

namespace lookback::analysis {

// Which of `record`'s tracers left anything in a source.
struct Recorded {
  bool sched = false;
  bool locks = false;
  bool samples = false;
};

// Takes the records of model::select_whole_spans(), with open begins only.
class SpanSurvey {
 public:
  struct Span {
    model::KeptRecord record;
    Duration duration{};  // of an open span, up to the last record of its process
    bool is_open = false;
  };

  explicit SpanSurvey(std::string name) : name_(std::move(name)) {}

  // Every record, and then again if it is selected.
  void observe(const Record& record);
  void consider(const Record& selected);

  // Among the selected. An open span whose end may have been lost is never chosen.
  [[nodiscard]] const std::optional<Span>& slowest() const { return slowest_; }
  [[nodiscard]] std::optional<Span> longest_open() const;

  // Among all of the name that have both ends. The typical one is within 0.8% of their median.
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::optional<Span> typical() const;

  // Of every span seen.
  [[nodiscard]] std::set<std::string> names() const;
  [[nodiscard]] Recorded recorded_in(const SourceLabel* source) const;

 private:
  struct Bucket {
    std::uint64_t count = 0;
    model::KeptRecord first;
  };
  struct Process {
    Time last = Time::min();
    Time lost_until = Time::min();
    std::optional<model::KeptRecord> first_open{};
  };

  void note_type(const Record& record);

  std::string name_;
  std::optional<Span> slowest_;
  std::uint64_t count_ = 0;
  std::map<std::uint32_t, Bucket> buckets_;               // by Histogram::bucket_of()
  std::unordered_map<std::uint32_t, Process> processes_;  // by model::process_key()
  std::vector<std::vector<const EventType*>> types_;      // by source and EventType::index
  std::map<const SourceLabel*, Recorded> recorded_;
};

}  // namespace lookback::analysis
