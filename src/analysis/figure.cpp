#include "analysis/figure.hpp"

#include <fmt/format.h>

#include <cmath>

namespace lookback::analysis {
namespace {

constexpr std::size_t kMostParts = 16;
constexpr std::size_t kFewestParts = 4;
// Two ranges of this many standard errors fail to overlap by chance about one time in thirty.
constexpr double kErrors = 1.5;
// Two runs differ by about this much on a quiet machine, even if each is steady.
constexpr double kLeastWander = 0.02;
// In nanoseconds. Reading the clock takes about this long, and some clocks go in such steps.
constexpr double kClockStep = 20;

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[values.size() / 2] + values[(values.size() - 1) / 2]) / 2;
}

double nanoseconds(Duration duration) { return static_cast<double>(duration.count()); }

}  // namespace

std::string Figure::name() const {
  static constexpr std::array kNames{"count", "min", "mean", "", "max", "total", "last"};
  return is == Is::percentile ? fmt::format("p{:g}", per_mille / 10.0)
                              : kNames.at(static_cast<std::size_t>(is));
}

Duration Figure::of(const Histogram& durations) const {
  if (is == Is::min) return durations.min();
  if (is == Is::mean) return durations.mean();
  if (is == Is::percentile) return durations.per_mille(per_mille);
  return is == Is::max ? durations.max() : durations.total();
}

void Spread::add(Duration duration) {
  if (parts_.size() == kMostParts && parts_.back().count() == part_size_) {
    std::vector<Histogram> joined(kMostParts / 2);
    for (std::size_t at = 0; at < kMostParts; ++at) joined[at / 2].add(parts_[at]);
    parts_ = std::move(joined);
    part_size_ *= 2;
  }
  if (parts_.empty() || parts_.back().count() == part_size_) parts_.emplace_back();
  parts_.back().add(duration);
  sum_of_squares_ += nanoseconds(duration) * nanoseconds(duration);
}

// It goes by medians, so that one slow stretch is a change to report, and doesn't count as noise.
double Spread::wander_of(const Figure& figure) const {
  constexpr double kDeviationsInAMedian = 1.4826;
  std::vector<double> values;
  for (const Histogram& part : parts_) {
    if (part.count() == part_size_) values.push_back(nanoseconds(figure.of(part)));
  }
  if (values.size() < kFewestParts) return 0;
  const double usual = median_of(values);
  for (double& value : values) value = std::abs(value - usual);
  return kDeviationsInAMedian * median_of(values) / std::max(usual, 1.0);
}

std::optional<Bounds> Spread::bounds_of(const Figure& figure, const Histogram& all) const {
  using Is = Figure::Is;
  if (all.count() < kFewest) return std::nullopt;
  const auto count = static_cast<double>(all.count());
  double wander = std::max(kLeastWander, wander_of(Figure::percentile(500)));
  Bounds bounds{};
  if (figure.is == Is::percentile) {
    const double share = figure.per_mille / 1000.0;
    const double rank = std::ceil(count * share);
    const double reach = std::floor(kErrors * std::sqrt(count * share * (1 - share)));
    const auto at = [&all](double place) {
      return nanoseconds(all.at_rank(static_cast<std::uint64_t>(std::max(place, 1.0))));
    };
    bounds = {at(rank - reach), at(rank + reach)};
    // Otherwise a part's percentile is only its slowest span.
    if (static_cast<double>(part_size_) * (1 - share) >= 2)
      wander = std::max(wander, wander_of(figure));
  } else if (figure.is == Is::mean || figure.is == Is::total) {
    const double mean = nanoseconds(all.mean());
    const double variance =
        std::max(static_cast<double>(sum_of_squares_) / count - mean * mean, 0.0);
    const double reach = kErrors * std::sqrt(variance / (count - 1));
    const double scale = figure.is == Is::total ? count : 1;
    bounds = {std::max(mean - reach, nanoseconds(all.min())) * scale, (mean + reach) * scale};
  } else {
    return std::nullopt;
  }
  return Bounds{bounds.low / (1 + wander) - kClockStep, bounds.high * (1 + wander) + kClockStep};
}

}  // namespace lookback::analysis
