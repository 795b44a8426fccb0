#include "cli/record_tracers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <csignal>

#include <lookback/detail/addons.hpp>

#include "capture/wording.hpp"
#include "cli/addons.hpp"
#include "cli/console.hpp"
#include "cli/options.hpp"
#include "filter/text.hpp"
#include "symbols/address_space.hpp"
#include "tracers/addon_records.hpp"
#include "tracers/exec_stop.hpp"
#include "tracers/perf_attributes.hpp"
#include "tracers/system.hpp"

namespace lookback::cli {
namespace {

// Not 1,000, which would fall into step with whatever a program does each millisecond.
constexpr std::uint64_t kDefaultHertz = 999;
// A message of the kernel, with all its other parts, must fit 64 KiB.
constexpr std::uint64_t kLargestStackCopy = std::uint64_t{63} << 10;

class KernelFeed final : public capture::Feed {
 public:
  KernelFeed(const tracers::KernelOptions& options, symbols::Modules& modules,
             capture::Recorder& recorder)
      : tracer_(options, modules, recorder.epoch_offset(), [&recorder] { recorder.wake(); }) {}

  void drain(Sink& sink) override { tracer_.drain(sink); }
  void finish(Sink& sink) override { tracer_.finish(sink); }
  [[nodiscard]] const tracers::KernelTracer& tracer() const { return tracer_; }

 private:
  tracers::KernelTracer tracer_;
};

std::uint64_t highest_hertz() {
  return static_cast<std::uint64_t>(
      tracers::kernel_setting("perf_event_max_sample_rate").value_or(100'000));
}

// "999", "999Hz", "4k" or "4 kHz".
std::uint64_t hertz_value(std::string_view text) {
  std::string_view unit = filter::trim(text);
  const std::string_view digits = filter::take_while(unit, filter::is_digit);
  unit = filter::trim(unit);
  const bool is_kilo = filter::is_one_of(unit, "k khz");
  std::uint32_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (number == 0 || !(is_kilo || unit.empty() || filter::is_one_of(unit, "hz"))) {
    throw UsageError(fmt::format("--sample: '{}' is not a rate such as 999 or 4kHz", text));
  }
  return std::uint64_t{number} * (is_kilo ? 1000 : 1);
}

// "0x601040" or "0x601040/4".
void parse_watched_address(std::string_view text, SamplingOptions& sampling) {
  const char* const end = text.data() + text.size();
  auto parsed = std::from_chars(text.data() + 2, end, sampling.address, 16);
  sampling.length = std::uint32_t{1} << std::min(std::countr_zero(sampling.address), 3);
  if (parsed.ec == std::errc{} && parsed.ptr != end && *parsed.ptr == '/') {
    parsed = std::from_chars(parsed.ptr + 1, end, sampling.length);
  }
  if (parsed.ec != std::errc{} || parsed.ptr != end) {
    throw UsageError(
        fmt::format("--sample-on: '{}' is not an address such as 0x601040 or 0x601040/4", text));
  }
}

}  // namespace

void RecordTracers::declare(Parser& parser) {
  parser.option("--sample", "HZ", hertz_,
                "Sample stacks this often a second of CPU time, such as 999");
  parser.option("--sample-on", "EVENT", event_,
                "cpu-clock (the default), page-faults, writes:VARIABLE, writes:0xADDRESS[/BYTES], "
                "cycles, instructions, cache-misses or branch-misses");
  parser.option(
      "--sample-every", "N", every_,
      "In place of --sample: every Nth such event, or for the clock a time such as 250us");
  parser.option("--sample-stack", "SIZE", stack_size_,
                "How much of the stack to unwind, up to 63k (32k)");
  parser.flag("--sched", kernel_.sched, "Record when each thread ran, was pre-empted or blocked");
  parser.flag("--all-cpus", kernel_.all_cpus, "Apply --sample and --sched to the whole machine");
  parser.flag("--locks", locks_, "For a command: record waits for locks and conditions");
  parser.flag("--alloc", alloc_, "For a command: sample allocations");
  parser.option("--alloc-every", "SIZE", alloc_every_, "The mean gap between those samples (256k)");
  code_.declare(parser);
}

void RecordTracers::check(bool has_command) {
  if (alloc_every_) {
    alloc_ = true;
    if (size_value("--alloc-every", *alloc_every_) == 0) {
      throw UsageError("--alloc-every: the least is 1, which records every allocation");
    }
  }
  if (uses_addons() && !has_command) {
    throw UsageError(
        "--locks and --alloc go with a command: they are loaded into a program as it starts");
  }
  if (hertz_ || event_ || every_) check_sampling();
  if (stack_size_ && !kernel_.sampling) throw UsageError("--sample-stack needs --sample");
  if (kernel_.all_cpus && !uses_kernel()) throw UsageError("--all-cpus needs --sample or --sched");
  code_.check();
  if (code_.has_branches() && !variable_.empty() && has_command) {
    throw UsageError("--branches doesn't go with writes:VARIABLE, since both may need ptrace");
  }
}

void RecordTracers::check_sampling() {
  SamplingOptions& sampling = kernel_.sampling.emplace();
  if (event_) parse_event(*event_);
  if (hertz_ && every_) throw UsageError("give either --sample or --sample-every");
  if (hertz_ && sampling.event == SampleEvent::writes) {
    hertz_.reset();
    say("writes are all sampled, whatever --sample says; --sample-every N takes fewer");
  }
  if (every_ && sampling.event == SampleEvent::cpu_clock &&
      std::ranges::any_of(*every_, filter::is_letter)) {
    const Duration period = duration_value("--sample-every", *every_);
    sampling.period = static_cast<std::uint64_t>(std::max(period, Duration{1}).count());
  } else if (every_) {
    sampling.period = count_value("--sample-every", *every_, 1);
  } else if (hertz_ || sampling.event == SampleEvent::cpu_clock ||
             tracers::needs_counters(sampling.event)) {
    const std::uint64_t most = highest_hertz();
    kernel_.frequency = hertz_ ? hertz_value(*hertz_) : std::min(kDefaultHertz, most);
    if (kernel_.frequency > most) {
      throw UsageError(
          fmt::format("--sample: {} is more than kernel.perf_event_max_sample_rate, {}",
                      kernel_.frequency, most));
    }
  }
  if (stack_size_) {
    const std::uint64_t size = size_value("--sample-stack", *stack_size_);
    if (size < 64 || size > kLargestStackCopy) {
      throw UsageError(
          fmt::format("--sample-stack: '{}' is not from 64 bytes to 63k", *stack_size_));
    }
    kernel_.stack_size = static_cast<std::uint32_t>(size);
  }
  if (variable_.empty()) tracers::sampling_attributes(sampling);
}

void RecordTracers::parse_event(std::string_view text) {
  const std::size_t colon = text.find(':');
  const auto& names = tracers::kSampleEventNames;
  std::string wanted(filter::trim(text.substr(0, colon)));
  for (char& c : wanted) c = c == '_' ? '-' : filter::to_lower(c);
  const auto* const name = std::ranges::find(names, wanted);
  const auto event = static_cast<SampleEvent>(name - names.begin());
  const std::string_view what = colon != std::string_view::npos ? text.substr(colon + 1) : "";
  if (name == names.end() || (event == SampleEvent::writes) == what.empty()) {
    throw UsageError(fmt::format(
        "--sample-on: '{}' is not cpu-clock, page-faults, writes:VARIABLE, writes:0xADDRESS, "
        "cycles, instructions, cache-misses or branch-misses",
        text));
  }
  kernel_.sampling->event = event;
  if (what.starts_with("0x") || what.starts_with("0X")) {
    return parse_watched_address(what, *kernel_.sampling);
  }
  variable_ = what;
}

void RecordTracers::add_rules(capture::RuleList& rules) const {
  constexpr std::string_view kEvents =
      "lookback.lock,lookback.unlock,lookback.still_waiting,lookback.alloc,lookback.free";
  code_.add_rules(rules);
  if (!uses_addons()) return;
  rules.add({settings::Action::toggle, kEvents});
  rules.add({settings::Action::filter, kEvents});
}

void RecordTracers::add_variables(std::vector<std::string>& variables) const {
  std::vector<std::filesystem::path> addons = code_.libraries();
  if (locks_) addons.push_back(find_addon("locks"));
  if (alloc_) {
    addons.push_back(find_addon("alloc"));
    variables.push_back(fmt::format("{}={}", detail::addons::kAllocEvery,
                                    alloc_every_ ? size_value("--alloc-every", *alloc_every_)
                                                 : detail::addons::kDefaultAllocEvery));
  }
  for (std::string& variable : preload_variables(addons)) variables.push_back(std::move(variable));
}

std::unique_ptr<Sink> RecordTracers::with_names(std::unique_ptr<Sink> sink) {
  sink = code_.with_counts(std::move(sink));
  if (!uses_addons()) return sink;
  return std::make_unique<tracers::AddonRecords>(modules_, std::move(sink), [this] {
    return Time{Duration{tracers::monotonic_now()} + epoch_offset_};
  });
}

void RecordTracers::release(Child& child, capture::Recorder& recorder) {
  epoch_offset_ = recorder.epoch_offset();
  const auto start_or_say_why = [&](bool from_its_exec) {
    try {
      start(child.pid(), from_its_exec, recorder);
    } catch (const tracers::PerfRefused& refusal) {
      say(fmt::format("{}. Recording goes on without samples and switches", refusal.what()));
    }
  };
  code_.start(child.pid(), child.path(), recorder);
  if (variable_.empty()) {
    if (uses_kernel()) start_or_say_why(/*from_its_exec=*/true);
    return child.release();
  }
  // The variable has no address until the program is loaded.
  const tracers::ExecStop stop(child.pid());
  child.release();
  try {
    if (stop.wait()) start_or_say_why(/*from_its_exec=*/false);
  } catch (const Error&) {
    child.send(SIGKILL);
    throw;
  }
}

void RecordTracers::attach(const std::vector<int>& pids, capture::Recorder& recorder) {
  if (!needs_no_buffer()) return;
  for (const int pid : pids) {
    if (std::ranges::find(attached_, pid) != attached_.end()) continue;
    if (tracers::process_of(pid) != pid || !tracers::is_running(pid)) {
      throw Error(fmt::format("there is no running process with pid {}", pid));
    }
    code_.start(pid, std::nullopt, recorder);
    try {
      if (uses_kernel() && (started_.empty() || !kernel_.all_cpus)) {
        start(pid, /*from_its_exec=*/false, recorder);
      }
      attached_.push_back(pid);
    } catch (const tracers::PerfRefused& refusal) {
      const std::string cause = fmt::format("cannot trace pid {}: {}", pid, refusal.what());
      if (recorder.process_count() == 0) throw Error(cause);
      say(cause + ". Recording goes on without its samples and switches");
    }
  }
}

bool RecordTracers::has_live_process() const {
  return std::ranges::any_of(attached_, tracers::is_running);
}

void RecordTracers::aim_at_variable(int pid, SamplingOptions& sampling) const {
  const std::vector<symbols::Variable> found = symbols::AddressSpace::find_variable(
      symbols::read_mappings(static_cast<std::uint32_t>(pid)), variable_);
  if (found.size() != 1) {
    throw Error(fmt::format(
        "--sample-on: the program has {} global or static variables named '{}'. One in a shared "
        "library needs --pid, and any can be given by its address",
        found.empty() ? "no" : "several", variable_));
  }
  const auto [address, size] = found.front();
  sampling.address = address;
  sampling.length = std::uint32_t{1} << std::countr_zero(address | std::bit_floor(size) | 8);
  if (sampling.length < size) {
    say(fmt::format("only the first {} of the {} bytes of '{}' are watched", sampling.length, size,
                    variable_));
  }
}

void RecordTracers::start(int pid, bool from_its_exec, capture::Recorder& recorder) {
  tracers::KernelOptions options = kernel_;
  options.pid = pid;
  options.from_its_exec = from_its_exec;
  if (!variable_.empty()) aim_at_variable(pid, *options.sampling);
  std::unique_ptr<KernelFeed> feed;
  try {
    feed = std::make_unique<KernelFeed>(options, modules_, recorder);
  } catch (const tracers::PerfRefused& refusal) {
    if (!refusal.lacks_counter()) throw;
    say(fmt::format("this machine can't count {}, so the CPU clock is sampled instead",
                    tracers::name_of(options.sampling->event)));
    kernel_.sampling = SamplingOptions{};
    if (kernel_.frequency == 0) kernel_.frequency = std::min(kDefaultHertz, highest_hertz());
    return start(pid, from_its_exec, recorder);
  }
  started_.push_back(&feed->tracer());
  recorder.add(std::move(feed));
}

tracers::KernelCounts RecordTracers::counts() const {
  tracers::KernelCounts sum;
  for (const tracers::KernelTracer* tracer : started_) sum += tracer->counts();
  return sum;
}

std::string RecordTracers::summary() const {
  std::string text = code_.summary();
  if (started_.empty()) return text;
  const tracers::KernelCounts sum = counts();
  if (kernel_.sampling) {
    const SampleEvent event = kernel_.sampling->event;
    text += fmt::format("\n  samples  {} on {}", capture::count_text(sum.samples),
                        tracers::name_of(event));
    if (event == SampleEvent::cpu_clock && !started_.front()->samples_kernel()) {
      text += ", in user space only";
    }
    if (sum.truncated != 0)
      text += fmt::format(", {} with a truncated stack", capture::count_text(sum.truncated));
    if (sum.throttled != 0)
      text += fmt::format("; the kernel throttled sampling {}",
                          capture::count_text(sum.throttled, "time"));
  }
  if (kernel_.sched) text += fmt::format("\n  switches {}", capture::count_text(sum.switches));
  return text;
}

std::string RecordTracers::next_step() const {
  if (!started_.empty() && kernel_.sampling) return "profile";
  if (!started_.empty() || locks_) return "profile --view blocked";
  return alloc_ ? "profile --view alloc" : "print";
}

}  // namespace lookback::cli
