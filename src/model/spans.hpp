// Finds the begin of each end.
#pragma once

#include <memory>

#include <lookback/record.hpp>

namespace lookback::model {

// Where the begin is in doubt, the end gets no duration. Memory is bounded: past some hundred
// thousand open spans, the oldest are forgotten.
class SpanPairer {
 public:
  SpanPairer();
  SpanPairer(SpanPairer&& other) noexcept;
  SpanPairer& operator=(SpanPairer&& other) noexcept;
  SpanPairer(const SpanPairer&) = delete;
  SpanPairer& operator=(const SpanPairer&) = delete;
  ~SpanPairer();

  // Takes every record, losses too, in time order. Sets `duration` on an end whose begin it saw.
  void observe(Record& record);

 private:
  class OpenSpans;
  std::unique_ptr<OpenSpans> open_;
};

// `source`, with durations. Its skip_to() is passed on, and a begin that is skipped is not paired.
std::unique_ptr<Source> pair_spans(std::unique_ptr<Source> source);

}  // namespace lookback::model
