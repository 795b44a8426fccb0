#pragma once

#include <algorithm>

#include "sources/perf/kernel_tracer.hpp"

namespace lookback::sources {

// A data source whose records come from taps of the recording's KernelTracer.
class TracedSource : public DataSource {
 public:
  void drain(Sink& sink) override {
    if (tracer_ != nullptr) tracer_->drain(sink);
  }
  void show_unfinished(Sink& sink) override {
    if (tracer_ != nullptr) tracer_->tasks().release_held(sink);
  }
  void finish(Sink& sink) override {
    if (tracer_ != nullptr) tracer_->finish(sink);
  }

 protected:
  KernelTracer& use_tracer(Recording& recording) {
    return *(tracer_ = &recording.shared<KernelTracer>());
  }
  // After use_tracer().
  [[nodiscard]] KernelTracer& tracer() const { return *tracer_; }
  void count_processes(RecordingSummary& summary) const {
    if (tracer_ != nullptr)
      summary.processes = std::max(summary.processes, tracer_->tasks().processes_seen());
  }

 private:
  KernelTracer* tracer_ = nullptr;
};

}  // namespace lookback::sources
