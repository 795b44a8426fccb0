// request_sampling(): perf events behind a Tracer.
#include <algorithm>
#include <utility>

#include "sources/handles/claims.hpp"
#include "sources/handles/record_source.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/perf_events.hpp"

namespace lookback {
namespace sources {
namespace {

class SamplingSource final : public RecordSource {
 public:
  SamplingSource(TracerTarget target, const SamplingOptions& options, std::size_t threshold,
                 Pump& pump)
      : target_(target),
        options_(options),
        threshold_(threshold),
        pump_(pump),
        events_(open(options)) {}

  std::uint64_t collect(std::vector<TracerRecord>& records) override {
    events_.read(messages_);
    std::stable_sort(messages_.begin(), messages_.end(),
                     [](const PerfMessage& a, const PerfMessage& b) { return a.time < b.time; });
    std::uint64_t dropped = 0;
    for (const PerfMessage& message : std::exchange(messages_, {})) {
      if (const auto* const lost = std::get_if<PerfLost>(&message.what)) dropped += lost->count;
      const auto* const sample = std::get_if<PerfSample>(&message.what);
      if (sample == nullptr || is_of_a_child(message)) continue;
      records.push_back({.time_ns = message.time,
                         .ip = sample->ip,
                         .address = sample->address,
                         .value = sample->period,
                         .pid = message.pid,
                         .tid = message.tid,
                         .cpu = message.cpu});
    }
    return dropped;
  }

  void set_running(bool running) override {
    running_ = running;
    if (running) return events_.enable();
    events_.disable();
    events_.read(messages_);
    events_.read_last_loss(messages_);
  }

  [[nodiscard]] std::uint64_t period() const override { return events_.attributes().sample_period; }

  // PERF_EVENT_IOC_PERIOD would not reach the copies that new threads have inherited.
  void set_period(std::uint64_t period) override {
    SamplingOptions options = options_;
    options.period = period;
    PerfEvents replacement = open(options);
    const bool was_running = running_;
    set_running(false);
    events_ = std::move(replacement);
    set_running(was_running);
  }

 private:
  static constexpr std::size_t kRingSize = std::size_t{128} << 10;
  static constexpr std::size_t kSampleSize = 48;

  [[nodiscard]] bool is_of_a_child(const PerfMessage& message) const {
    return target_.scope == TracerTarget::Scope::process &&
           message.pid != static_cast<std::uint32_t>(target_.id);
  }

  [[nodiscard]] PerfEvents open(const SamplingOptions& options) const {
    perf_event_attr attributes = sampling_attributes(options);
    attributes.wakeup_watermark =
        static_cast<std::uint32_t>(std::min(threshold_ * kSampleSize, kRingSize / 4));
    const PerfScope scope = PerfScope::aim_at(target_, attributes);
    try {
      PerfEvents events(attributes, scope, kRingSize);
      pump_.watch(events.descriptors());
      return events;
    } catch (const Error& error) {
      throw Error("cannot sample " + name_of(target_) + ": " + error.what());
    }
  }

  TracerTarget target_;
  SamplingOptions options_;
  std::size_t threshold_;
  Pump& pump_;
  PerfEvents events_;
  std::vector<PerfMessage> messages_;
  bool running_ = false;
};

}  // namespace
}  // namespace sources

Tracer request_sampling(TracerTarget target, const SamplingOptions& options, TracerBuffer buffer) {
  const std::size_t threshold = buffer.threshold;
  return sources::start_tracer("sampling", target, std::move(buffer), [&](sources::Pump& pump) {
    return std::make_unique<sources::SamplingSource>(target, options, threshold, pump);
  });
}

}  // namespace lookback
