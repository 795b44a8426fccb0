// The first reading of `explain`: which span to explain, and which to compare it with.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "analysis/clocks.hpp"
#include "model/kept_record.hpp"
#include "state/observer.hpp"

namespace lookback::analysis {

// Which of `record`'s tracers, or whether the profile library, left anything in a source.
struct Recorded {
  bool sched = false;
  bool locks = false;
  bool samples = false;
  bool evidence = false;
};

// What kinds of records a trace has, and how the clocks of its sources differ.
class Recordings {
 public:
  Recordings() = default;
  explicit Recordings(const std::string& follow_key) : clocks_(follow_key) {}

  void observe(const state::Interval& interval);

  [[nodiscard]] const ClockSurvey& clocks() const { return clocks_; }
  [[nodiscard]] Recordings without_clocks() const {
    Recordings copy;
    copy.sources_ = sources_;
    return copy;
  }
  [[nodiscard]] Recorded in(const SourceLabel* source) const;
  [[nodiscard]] const std::set<std::string>& span_names() const { return span_names_; }

 private:
  struct OfSource {
    std::vector<bool> seen;  // by EventType::index
    Recorded recorded;
  };

  std::vector<OfSource> sources_;
  std::set<std::string> span_names_;
  ClockSurvey clocks_;
};

class SpanSurvey {
 public:
  struct Span {
    model::KeptRecord record;
    Duration duration{};  // of an open span, as long as it is known to have lasted
    bool is_open = false;
    bool is_kept = false;
  };

  explicit SpanSurvey(std::string name) : name_(std::move(name)) {}

  [[nodiscard]] bool is_about(const Record& record) const {
    return record.type->pairing != Pairing::none && record.type->name == name_;
  }

  // Every interval, and then again if it is selected.
  void observe(const state::Interval& interval);
  void consider(const state::Interval& selected);

  // Among the selected. An open span whose end may have been lost is never chosen.
  [[nodiscard]] const std::optional<Span>& slowest() const { return slowest_; }
  [[nodiscard]] const std::optional<Span>& longest_open() const { return longest_open_; }

  // Among all of the name that have both ends, except the kept outliers. The typical one is within
  // 0.8% of their median.
  [[nodiscard]] std::uint64_t count() const { return count_; }
  [[nodiscard]] std::optional<Span> typical() const;
  [[nodiscard]] bool has_any_since(Time time) const { return latest_ && *latest_ >= time; }

 private:
  struct Bucket {
    std::uint64_t count = 0;
    model::KeptRecord first;
  };

  std::string name_;
  std::optional<Span> slowest_;
  std::optional<Span> longest_open_;
  std::optional<Time> latest_;
  std::uint64_t count_ = 0;
  std::map<std::uint32_t, Bucket> buckets_;  // by Histogram::bucket_of()
};

}  // namespace lookback::analysis
