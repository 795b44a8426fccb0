#include "sources/branches/hardware_branches.hpp"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include <fmt/format.h>

#include "sources/branches/branch_stream.hpp"
#include "sources/branches/function_finder.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/perf_events.hpp"

namespace lookback::sources {
namespace {

// The store has 64 KiB for records of 24 bytes. The kernel empties it when it is 15/16 full, and
// puts all of that batch into the ring or none of it.
constexpr std::uint64_t kLargestBatch = 2560;

class HardwareBranches final : public BranchStream {
 public:
  explicit HardwareBranches(const BranchRequest& request)
      : request_(request), awaits_exec_(request.from_its_exec) {
    constexpr std::size_t kProcessRing = std::size_t{64} << 10;
    for (std::size_t size = std::size_t{16} << 20; events_.empty(); size /= 2) {
      try {
        open(branch_attributes(request.options), size);
        open(process_attributes(), kProcessRing);
      } catch (const RingsTooLarge&) {
        events_.clear();
        if (size == smallest_branch_ring(request.options.source)) throw;
      }
    }
  }

  void collect(std::vector<PerfMessage>& messages) override {
    for (PerfEvents& events : events_) events.read(messages_);
    for (const PerfMessage& message : messages_) {
      const auto* const lost = std::get_if<PerfLost>(&message.what);
      if (lost != nullptr && lost->in_batches) lost_batches_ += lost->count;
    }
    // The branches that the kernel takes out of the store at once all have one time.
    std::ranges::stable_sort(messages_, {}, &PerfMessage::time);
    std::ranges::move(std::exchange(messages_, {}), std::back_inserter(messages));
  }

  void set_running(bool running) override {
    if (running && std::exchange(awaits_exec_, false)) return;
    for (PerfEvents& events : events_) {
      running ? events.enable() : events.disable();
      events.read(messages_);
      if (!running) events.read_last_loss(messages_);
    }
    is_paused_ = !running;
  }

  void watch_with(Pump& pump) override { pump.watch(events_.front().descriptors()); }

  std::vector<std::string> take_notes() override {
    if (!is_paused_ || lost_batches_ == 0) return {};
    const std::uint64_t batches = std::exchange(lost_batches_, 0);
    return {
        fmt::format("the kernel counts lost branches by the batch, so its {} losses stand for up "
                    "to {} branches",
                    batches, batches * kLargestBatch)};
  }

 private:
  void open(perf_event_attr attributes, std::size_t ring_size) {
    const PerfScope scope = PerfScope::aim_at(request_.target, attributes);
    attributes.enable_on_exec = request_.from_its_exec;
    events_.emplace_back(attributes, scope, ring_size);
  }

  BranchRequest request_;
  bool awaits_exec_;
  bool is_paused_ = false;
  std::uint64_t lost_batches_ = 0;
  std::vector<PerfEvents> events_;
  std::vector<PerfMessage> messages_;
};

}  // namespace

// The intel_bts device is no sign: it is another driver, which page-table isolation switches off.
bool has_branch_store(const std::string& cpu_info) {
  std::ifstream info(cpu_info);
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("flags")) return (line + ' ').find(" bts ") != std::string::npos;
  }
  return false;
}

// A batch of 120 KiB must fit beside the quarter of the ring that wakes nobody yet.
std::size_t smallest_branch_ring(BranchSource source) {
  return std::size_t{source == BranchSource::hardware ? 256U : 64U} << 10;
}

perf_event_attr branch_attributes(const BranchOptions& options) {
  perf_event_attr attributes =
      sampling_attributes({.event = SampleEvent::cycles, .period = options.period});
  attributes.precise_ip = 0;
  attributes.context_switch = 1;
  if (options.source == BranchSource::sampled) {
    attributes.sample_type |= PERF_SAMPLE_BRANCH_STACK;
    attributes.branch_sample_type =
        PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_TYPE_SAVE;
  } else {
    // The kernel serves just this event from the store: each sample is a branch from IP to ADDR.
    attributes.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
    attributes.sample_period = 1;
  }
  return attributes;
}

std::unique_ptr<BranchStream> start_hardware_branches(const BranchRequest& request) {
  if (request.options.source == BranchSource::hardware && !has_branch_store()) {
    throw Error(
        "this machine has no branch trace store, which needs an Intel CPU and no hypervisor");
  }
  return std::make_unique<HardwareBranches>(request);
}

BranchSource choose_source(const BranchOptions& options, const std::string& program) {
  const bool is_automatic = options.source == BranchSource::automatic;
  if (!options.within.empty() && !is_automatic && options.source != BranchSource::stepping) {
    throw UsageError("only stepping can keep within a function");
  }
  if (!is_automatic) return options.source;
  if (!options.within.empty()) return BranchSource::stepping;
  if (has_symbol(program, "__sanitizer_cov_trace_pc")) return BranchSource::compiled;
  try {
    start_hardware_branches({TracerTarget::thread(::gettid()), {.source = BranchSource::hardware}});
    return BranchSource::hardware;
  } catch (const Error&) {
    return BranchSource::stepping;
  }
}

}  // namespace lookback::sources
