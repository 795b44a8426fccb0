// request_branches(): the sources of branches behind a Tracer.
#include <algorithm>
#include <chrono>
#include <optional>

#include <fmt/format.h>

#include <lookback/detail/code.hpp>
#include <lookback/reader.hpp>

#include "model/builtin.hpp"
#include "sources/branches/branch_stream.hpp"
#include "sources/handles/record_source.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/perf_events.hpp"
#include "sources/perf/system.hpp"

namespace lookback {
namespace sources {
namespace {

Reader follow_blocks(TracerTarget target) {
  return Reader::follow(fmt::format("pid:{}", process_of(target.id).value_or(0)),
                        {.events = std::string(detail::code::kBranchName)}, "now");
}

// The blocks that the target writes into its own buffer, and its switches if the kernel tells.
class CompiledBranches final : public BranchStream {
 public:
  explicit CompiledBranches(TracerTarget target) : target_(target), reader_(follow_blocks(target)) {
    perf_event_attr attributes = switch_attributes();
    const PerfScope scope = PerfScope::aim_at(target, attributes);
    try {
      switches_.emplace(attributes, scope, std::size_t{64} << 10);
    } catch (const Error&) {
      // The branches are worth having without them.
    }
  }

  void collect(std::vector<PerfMessage>& messages) override {
    if (!is_running_) return;
    const std::int64_t start = monotonic_now();
    const Duration offset = std::chrono::system_clock::now().time_since_epoch() - Duration(start);
    // It ends though the target writes faster than this reads.
    while (const Record* record = reader_.next(Duration(0))) {
      PerfMessage message{(record->time.time_since_epoch() - offset).count(), record->origin->pid,
                          record->origin->tid};
      if (record->type->kind == Kind::lost) {
        message.what = PerfLost{loss_of(*record).count};
      } else {
        const Branch branch = branch_of(*record);
        message.what =
            PerfSample{.branches = {{branch.from.address, branch.to.address, branch.kind}}};
      }
      const bool is_newer = message.time > start;
      if (target_.scope == TracerTarget::Scope::process || message.tid == 0 ||
          message.tid == static_cast<std::uint32_t>(target_.id)) {
        messages.push_back(std::move(message));
      }
      if (is_newer) break;
    }
    if (switches_) switches_->read(messages);
    std::ranges::stable_sort(messages, {}, &PerfMessage::time);
  }

  void set_running(bool running) override {
    if (running && was_paused_) reader_ = follow_blocks(target_);
    is_running_ = running;
    was_paused_ = !running;
    if (switches_) running ? switches_->enable() : switches_->disable();
  }

 private:
  TracerTarget target_;
  Reader reader_;
  std::optional<PerfEvents> switches_;
  bool is_running_ = false;
  bool was_paused_ = false;
};

class BranchRecordSource final : public RecordSource {
 public:
  BranchRecordSource(const BranchRequest& request, Pump& pump)
      : request_(request), pump_(pump), stream_(open(request)) {}

  std::uint64_t collect(std::vector<TracerRecord>& records) override {
    stream_->collect(messages_);
    std::uint64_t dropped = 0;
    for (const PerfMessage& message : std::exchange(messages_, {})) {
      if (const auto* const lost = std::get_if<PerfLost>(&message.what)) dropped += lost->count;
      if (request_.target.scope != TracerTarget::Scope::process ||
          message.pid == static_cast<std::uint32_t>(request_.target.id)) {
        append(message, records);
      }
    }
    return dropped;
  }

  void set_running(bool running) override {
    stream_->set_running(running);
    is_running_ = running;
  }

  [[nodiscard]] std::uint64_t period() const override {
    if (request_.options.source != BranchSource::sampled) return 1;
    return sampling_attributes({.event = SampleEvent::cycles, .period = request_.options.period})
        .sample_period;
  }

  void set_period(std::uint64_t period) override {
    if (request_.options.source != BranchSource::sampled) {
      throw UsageError("this tracer takes every branch, and has no period to set");
    }
    BranchRequest request = request_;
    request.options.period = period;
    auto replacement = open(request);
    stream_->set_running(false);
    stream_->collect(messages_);
    stream_ = std::move(replacement);
    stream_->set_running(is_running_);
    request_ = request;
  }

 private:
  [[nodiscard]] std::unique_ptr<BranchStream> open(const BranchRequest& request) const {
    const BranchSource source = request.options.source;
    if (source == BranchSource::stepping) return start_stepping(request);
    if (source == BranchSource::compiled) {
      if (request.target.scope == TracerTarget::Scope::cpu) {
        throw UsageError("compiled-in blocks belong to a thread or a process, and not to a CPU");
      }
      return std::make_unique<CompiledBranches>(request.target);
    }
    auto stream = start_hardware_branches(request);
    stream->watch_with(pump_);
    return stream;
  }

  static void append(const PerfMessage& message, std::vector<TracerRecord>& records) {
    TracerRecord record{
        .time_ns = message.time, .pid = message.pid, .tid = message.tid, .cpu = message.cpu};
    if (const auto* const change = std::get_if<PerfSwitch>(&message.what)) {
      using model::SchedState;
      const SchedState reason = change->preempted ? SchedState::preempted : SchedState::blocked;
      record.kind = Kind::sched;
      record.value = static_cast<std::uint64_t>(change->out ? reason : SchedState::running);
      records.push_back(record);
    } else if (const auto* const sample = std::get_if<PerfSample>(&message.what)) {
      record.kind = Kind::branch;
      for (const PerfBranch& branch : sample->branches) {
        record.ip = branch.from;
        record.address = branch.to;
        record.value = static_cast<std::uint64_t>(branch.kind);
        records.push_back(record);
      }
    }
  }

  BranchRequest request_;
  Pump& pump_;
  std::unique_ptr<BranchStream> stream_;
  std::vector<PerfMessage> messages_;
  bool is_running_ = false;
};

}  // namespace
}  // namespace sources

BranchSource branch_source_for(TracerTarget target, const BranchOptions& options) {
  if (target.scope == TracerTarget::Scope::cpu && options.source == BranchSource::automatic) {
    return BranchSource::hardware;
  }
  return sources::choose_source(options, fmt::format("/proc/{}/exe", target.id));
}

Tracer request_branches(TracerTarget target, const BranchOptions& options, TracerBuffer buffer) {
  sources::BranchRequest request{target, options};
  request.options.source = branch_source_for(target, options);
  return sources::start_tracer("branch", target, std::move(buffer), [&](sources::Pump& pump) {
    return std::make_unique<sources::BranchRecordSource>(request, pump);
  });
}

}  // namespace lookback
