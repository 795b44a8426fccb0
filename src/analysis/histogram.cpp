#include "analysis/histogram.hpp"

namespace lookback::analysis {

Duration Histogram::total() const {
  return Duration(std::min(total_, static_cast<Total>(Duration::max().count())));
}

Duration Histogram::per_mille(std::uint32_t thousandths) const {
  return at_rank(static_cast<std::uint64_t>((Total{count_} * thousandths + 999) / 1000));
}

Duration Histogram::at_rank(std::uint64_t rank) const {
  if (rank >= count_) return max_;
  std::uint64_t seen = 0;
  for (const auto& [value, count] : counted_values()) {
    seen += count;
    if (seen >= rank) return std::clamp(value, min_, max_);
  }
  return max_;
}

std::vector<Histogram::Bin> Histogram::bins() const {
  const auto width_of = [](Duration duration) {
    return static_cast<std::size_t>(std::bit_width(static_cast<std::uint64_t>(duration.count())));
  };
  std::vector<Bin> bins;
  for (std::size_t width = width_of(min_); width <= width_of(max_); ++width) {
    const std::uint64_t above = std::uint64_t{1} << width;
    bins.push_back({Duration(above / 2), Duration(above - 1)});
  }
  // No bucket lies across a power of two.
  for (const auto& [value, count] : counted_values()) {
    bins[width_of(value) - width_of(min_)].count += count;
  }
  return bins;
}

void Histogram::add_early(Duration duration) {
  exact_.push_back(duration);
  if (count_ > kExactCount) leave_exact();
}

void Histogram::add(const Histogram& other) {
  for (const Duration duration : other.exact_) add(duration);
  if (other.octaves_.empty()) return;
  leave_exact();
  count_ += other.count_;
  total_ += other.total_;
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  for (std::size_t at = 0; at < octaves_.size(); ++at) {
    if (!other.octaves_[at]) continue;
    if (!octaves_[at]) octaves_[at] = std::make_unique<Octave>();
    for (std::size_t step = 0; step < kSteps; ++step)
      (*octaves_[at])[step] += (*other.octaves_[at])[step];
  }
}

void Histogram::leave_exact() {
  octaves_.resize(bucket_of(Duration::max()) / kSteps + 1);
  for (const Duration duration : exact_) count_in_bucket(duration);
  exact_ = std::vector<Duration>();
}

std::vector<std::pair<Duration, std::uint64_t>> Histogram::counted_values() const {
  std::vector<std::pair<Duration, std::uint64_t>> values;
  values.reserve(exact_.size());
  for (const Duration duration : exact_) values.emplace_back(duration, 1);
  std::ranges::sort(values);
  for (std::size_t octave = 0; octave < octaves_.size(); ++octave) {
    if (!octaves_[octave]) continue;
    const std::size_t shift = octave == 0 ? 0 : octave - 1;
    for (std::uint64_t step = 0; step < kSteps; ++step) {
      const std::uint64_t from = (octave == 0 ? step : kSteps + step) << shift;
      if (const std::uint64_t count = (*octaves_[octave])[step]) {
        values.emplace_back(Duration(from + (std::uint64_t{1} << shift) / 2), count);
      }
    }
  }
  return values;
}

}  // namespace lookback::analysis
