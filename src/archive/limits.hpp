#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>

#include <lookback/record.hpp>
#include "packed/writer.hpp"

namespace lookback::archive {

struct Limits {
  static constexpr std::uint64_t kLeastSize = std::uint64_t{1} << 20;

  // Room is made a file at a time, so no file is a large share of either limit.
  [[nodiscard]] std::uint64_t file_size() const {
    return std::min<std::uint64_t>(size / 16, std::uint64_t{16} << 20);
  }
  [[nodiscard]] Duration file_age(Duration most) const {
    return age ? std::min(most, *age / 16) : most;
  }
  [[nodiscard]] std::size_t block_records() const {
    return std::min<std::size_t>(file_size() / 16, packed::WriterOptions().block_records);
  }

  std::uint64_t size = std::uint64_t{1} << 30;
  std::optional<Duration> age{};
};

}  // namespace lookback::archive
