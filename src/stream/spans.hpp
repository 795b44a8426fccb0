// Gives each end of a span its duration.
#pragma once

#include <memory>

#include "base/durations.hpp"
#include "stream/batch.hpp"
#include "stream/open_spans.hpp"

namespace lookback::stream {

class SpanPairer {
 public:
  // Takes every record, losses too, in time order. An end whose begin is in doubt gets no duration.
  void observe(Record& record) {
    const OpenSpan* const span = spans_.take(record);
    if (span != nullptr && record.type->kind != Kind::begin) {
      record.duration = base::between(span->from, record.time);
    }
  }

  [[nodiscard]] std::vector<std::string> warnings() const { return spans_.warnings(); }

 private:
  OpenSpans spans_{OpenSpans::Keep::times};
};

// `source`, with durations. Its skip_to() is passed on, and a begin that is skipped is not paired.
std::unique_ptr<BatchSource> pair_spans(std::unique_ptr<Source> source);

}  // namespace lookback::stream
