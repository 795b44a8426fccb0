// --kernel: the kernel's tracepoints as events, with their own names and fields.
#pragma once

#include <string_view>
#include <unordered_map>

#include "sources/perf/kernel_tracer.hpp"

namespace lookback::sources {

class Tracepoints final : public Tap {
 public:
  // Throws Error if a glob matches nothing.
  Tracepoints(std::string_view globs, KernelTracer& tracer);

  [[nodiscard]] Feed feed(bool is_of_whole_machine);
  void take(const PerfMessage& message, Sink& sink) override;

  [[nodiscard]] std::size_t kinds() const { return known_.size(); }
  [[nodiscard]] std::uint64_t hits() const { return hits_; }

 private:
  struct Known {
    TraceFormat format;
    const EventType* type;
    bool is_told_twice;
  };

  Tasks& tasks_;
  std::unordered_map<std::uint16_t, Known> known_;  // by id
  base::ByteBuffer fields_;
  ThreadMoment latest_;  // of the latest that may be told twice
  std::vector<std::byte> latest_raw_;
  std::uint64_t hits_ = 0;
};

}  // namespace lookback::sources
