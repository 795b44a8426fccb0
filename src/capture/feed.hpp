#pragma once

#include <lookback/record.hpp>

namespace lookback::capture {

// A source of records that the recorder drains beside the buffers, such as a sampling tracer.
// Its times are CLOCK_MONOTONIC plus Recorder::epoch_offset().
class Feed {
 public:
  Feed() = default;
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  virtual ~Feed() = default;

  // Writes what is ready. Called at least every 50 ms, and soon after Recorder::wake().
  virtual void drain(Sink& sink) = 0;

  // Stops, and writes the rest.
  virtual void finish(Sink& sink) = 0;
};

}  // namespace lookback::capture
