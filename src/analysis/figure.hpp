// One of the numbers that describe the durations of a span, and how far it can be trusted.
//
// Two things make a figure differ between runs of the same program. A percentile of few spans
// depends on which spans happened to be slow, and the ranks around it show by how much. The machine
// also changes its pace, which no number of spans evens out. That shows in how the figure wanders
// between the parts of one run. A figure's bounds allow for both.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/histogram.hpp"

namespace lookback::analysis {

struct Figure {
  enum class Is : std::uint8_t { count, min, mean, percentile, max, total, last };

  static Figure percentile(std::uint32_t per_mille) { return {Is::percentile, per_mille}; }
  // "p99", "mean".
  [[nodiscard]] std::string name() const;
  // Needs a count above 0, and is for neither `count` nor `last`.
  [[nodiscard]] Duration of(const Histogram& durations) const;
  bool operator==(const Figure&) const = default;

  Is is;
  std::uint32_t per_mille = 0;
};

struct Bounds {
  double low;  // in nanoseconds
  double high;
};

// Takes a span's durations in the order of time.
class Spread {
 public:
  // With fewer, nothing can be said about noise.
  static constexpr std::uint64_t kFewest = 5;

  void add(Duration duration);
  // `all` has the same durations. A minimum or a maximum is one span, and has no bounds.
  [[nodiscard]] std::optional<Bounds> bounds_of(const Figure& figure, const Histogram& all) const;

 private:
  [[nodiscard]] double wander_of(const Figure& figure) const;

  std::vector<Histogram> parts_;
  std::uint64_t part_size_ = 8;
  long double sum_of_squares_ = 0;
};

}  // namespace lookback::analysis
