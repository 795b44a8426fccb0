// What stands behind a Tracer. A new kind of tracer is one of these and a call of start_tracer().
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <lookback/tracer.hpp>

#include "sources/perf/pump.hpp"

namespace lookback::sources {

// Starts paused. Its calls come one at a time.
class RecordSource {
 public:
  RecordSource() = default;
  RecordSource(const RecordSource&) = delete;
  RecordSource& operator=(const RecordSource&) = delete;
  virtual ~RecordSource() = default;

  // Appends what is new, oldest first, and gives the number of records that it had to drop.
  virtual std::uint64_t collect(std::vector<TracerRecord>& records) = 0;
  virtual void set_running(bool running) = 0;
  [[nodiscard]] virtual std::uint64_t period() const = 0;
  virtual void set_period(std::uint64_t period) = 0;
};

// The source tells the pump which descriptors say that there is something to collect.
using SourceMaker = std::function<std::unique_ptr<RecordSource>(Pump&)>;

// Checks the buffer, claims the target for tracers of that `kind`, and only then makes the source.
Tracer start_tracer(std::string_view kind, TracerTarget target, TracerBuffer buffer,
                    const SourceMaker& make_source);

}  // namespace lookback::sources
