#pragma once

#include <cstdint>

#include "model/run.hpp"
#include "stream/fate.hpp"

namespace lookback::stream {

// Whatever keeps a trace: a CTF folder, a set of pieces, or a packed file.
class TraceSink : public model::RunSink {
 public:
  virtual void note_fate(std::uint32_t pid, const Fate& fate) = 0;
  // What is not yet flushed is not in it.
  [[nodiscard]] virtual std::uint64_t bytes_written() const = 0;
};

}  // namespace lookback::stream
