// What sets the slowest spans of a name apart from the typical ones.
#pragma once

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "analysis/finding.hpp"
#include "analysis/span_survey.hpp"

namespace lookback::analysis {

// Chooses the two groups, in the first reading.
class SpanGroups {
 public:
  static constexpr std::size_t kFewestSpans = 100;
  static constexpr std::size_t kFewestSlowest = 3;
  static constexpr std::size_t kMostSlowest = 100;
  static constexpr std::size_t kMostTypicalExplained = 50;

  // Both are empty if there are too few spans.
  struct Chosen {
    std::vector<SpanSurvey::Span> slowest;  // the slowest first
    std::vector<SpanSurvey::Span> typical;  // in no order: a sample of the middle half
  };

  // Each selected interval of the name.
  void consider(const state::Interval& interval);
  [[nodiscard]] Chosen choose() const;

 private:
  static constexpr std::size_t kSampleSize = 800;

  std::uint64_t count_ = 0;
  std::vector<SpanSurvey::Span> slowest_;  // a heap, with the quickest in front
  std::vector<SpanSurvey::Span> sample_;
  std::minstd_rand random_;  // the same answer each time
};

struct Comparison {
  struct Trait {
    std::string text;  // "waited for mutex ledger_mutex", "items ≥ 100"
    std::uint64_t count = 0;
    std::uint64_t typical_count = 0;
    std::uint64_t typical_total = 0;
  };
  struct Cause {
    Trait trait;
    State state;
  };
  struct FieldValue {
    Trait trait;
    std::string key;
    std::string relation;  // "==", ">=" or "<="
    std::string value;
  };

  std::uint64_t count = 0;      // of the slowest
  Duration least{};             // that one of them took
  std::vector<Cause> causes{};  // the commonest first
  std::vector<FieldValue> fields{};
};

// `slowest` has a finding for each of that group, and `typical` an activity for some of the other.
Comparison compare(const SpanGroups::Chosen& chosen, const std::vector<Finding>& slowest,
                   const std::vector<Activity>& typical);

// "41 of the 50 slowest waited for mutex ledger_mutex; all have items ≥ 100."
std::string comparison_text(const Comparison& comparison);

}  // namespace lookback::analysis
