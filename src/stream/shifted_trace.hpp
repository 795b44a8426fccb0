// A trace whose sources have had their clocks corrected.
#pragma once

#include <vector>

#include "stream/trace.hpp"

namespace lookback::stream {

class ShiftedTrace final : public Trace {
 public:
  // Each offset is added to the times of the source of that number. `trace` must outlast this.
  ShiftedTrace(const Trace& trace, std::vector<Duration> offsets)
      : trace_(trace), offsets_(std::move(offsets)) {}

  [[nodiscard]] Duration offset_of(std::uint32_t source) const {
    return source < offsets_.size() ? offsets_[source] : Duration{};
  }
  [[nodiscard]] std::unique_ptr<BatchSource> read(const Part& part) const override;
  [[nodiscard]] std::uint32_t source_count() const override { return trace_.source_count(); }

 private:
  const Trace& trace_;
  std::vector<Duration> offsets_;
};

}  // namespace lookback::stream
