#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::analysis {

// Any number of durations in bounded memory. Everything but the percentiles is exact. They are too
// up to kExactCount durations, and beyond that within 0.4%.
class Histogram {
 public:
  static constexpr std::size_t kExactCount = 1024;

  // Buckets are numbered in order, and none is wider than 1/128 of its values.
  static std::uint32_t bucket_of(Duration duration) {
    const auto value = static_cast<std::uint64_t>(duration.count());
    const auto shift = static_cast<std::uint32_t>(std::bit_width(value | kSteps)) - kStepBits - 1;
    return shift * kSteps + static_cast<std::uint32_t>(value >> shift);
  }

  // `duration` is not negative.
  [[gnu::always_inline]] void add(Duration duration) {
    min_ = std::min(min_, duration);
    max_ = std::max(max_, duration);
    total_ += static_cast<Total>(duration.count());
    if (++count_ <= kExactCount + 1) [[unlikely]]
      return add_early(duration);
    count_in_bucket(duration);
  }
  void add(const Histogram& other);

  [[nodiscard]] std::uint64_t count() const { return count_; }

  // The rest need a count above 0.
  [[nodiscard]] Duration min() const { return min_; }
  [[nodiscard]] Duration max() const { return max_; }
  [[nodiscard]] Duration mean() const { return Duration(total_ / count_); }
  // At most Duration::max(), which is 292 years.
  [[nodiscard]] Duration total() const;
  // The smallest duration that this many thousandths of them don't exceed.
  [[nodiscard]] Duration per_mille(std::uint32_t thousandths) const;
  // From 1 for the shortest.
  [[nodiscard]] Duration at_rank(std::uint64_t rank) const;

  struct Bin {
    Duration from;
    Duration to;  // included
    std::uint64_t count = 0;
  };
  // One bin for each power of two, from the shortest duration to the longest.
  [[nodiscard]] std::vector<Bin> bins() const;

 private:
  __extension__ using Total = unsigned __int128;
  static constexpr std::uint32_t kStepBits = 7;
  static constexpr std::uint32_t kSteps = 1U << kStepBits;
  using Octave = std::array<std::uint64_t, kSteps>;

  [[gnu::always_inline]] void count_in_bucket(Duration duration) {
    const std::uint32_t bucket = bucket_of(duration);
    std::unique_ptr<Octave>& octave = octaves_[bucket / kSteps];
    if (!octave) [[unlikely]] {
      octave = std::make_unique<Octave>();
    }
    ++(*octave)[bucket % kSteps];
  }
  void add_early(Duration duration);
  void leave_exact();
  // In rising order: each duration, or the middle of each bucket, with its count.
  [[nodiscard]] std::vector<std::pair<Duration, std::uint64_t>> counted_values() const;

  std::uint64_t count_ = 0;
  Duration min_ = Duration::max();
  Duration max_{};
  Total total_ = 0;
  std::vector<Duration> exact_;
  std::vector<std::unique_ptr<Octave>> octaves_;
};

}  // namespace lookback::analysis
