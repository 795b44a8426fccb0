// Turns the kernel's samples of one event into records.
#pragma once

#include <lookback/tracer.hpp>

#include "sources/perf/kernel_tracer.hpp"

namespace lookback::sources {

class Samples final : public Tap {
 public:
  struct Counts {
    std::uint64_t samples = 0;
    std::uint64_t truncated = 0;  // samples whose stack is cut short
    std::uint64_t throttled = 0;  // times that the kernel paused sampling
  };

  Samples(SampleEvent event, Tasks& tasks);

  void take(const PerfMessage& message, Sink& sink) override;
  [[nodiscard]] const Counts& counts() const { return counts_; }

 private:
  void take_sample(const PerfMessage& message, const PerfSample& sample, Sink& sink);

  SampleEvent event_;
  const EventType& type_;
  Tasks& tasks_;
  Unwound frames_;
  model::PassingStack stack_;
  base::ByteBuffer fields_;
  Counts counts_;
};

}  // namespace lookback::sources
