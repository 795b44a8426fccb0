// --sample, --sched and --kernel, through perf events.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <list>

#include "base/console.hpp"
#include "base/units.hpp"
#include "filter/text.hpp"
#include "sources/all_sources.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/permissions.hpp"
#include "sources/perf/samples.hpp"
#include "sources/perf/system.hpp"
#include "sources/perf/traced_source.hpp"
#include "sources/perf/tracepoints.hpp"
#include "symbols/address_space.hpp"

namespace lookback::sources {
namespace {

// Not 1,000, which would fall into step with whatever a program does each millisecond.
constexpr std::uint64_t kDefaultHertz = 999;
// A message of the kernel, with all its other parts, must fit 64 KiB.
constexpr std::uint64_t kLargestStackCopy = std::uint64_t{63} << 10;

std::uint64_t highest_hertz() {
  return static_cast<std::uint64_t>(kernel_setting("perf_event_max_sample_rate").value_or(100'000));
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

// One event that is sampled.
struct Sampled {
  [[nodiscard]] bool counts_time() const {
    return options.event == SampleEvent::cpu_clock || needs_counters(options.event);
  }

  SamplingOptions options{};
  std::uint64_t frequency = 0;  // in place of the period of `options`
  std::string variable{};       // whose writes are sampled
  std::optional<Samples> records{};
  bool has_kernel_time = false;
  bool is_left_out = false;  // the machine lacks it, and the clock is sampled already
};

void parse_event(std::string_view text, Sampled& sampled) {
  const std::size_t colon = text.find(':');
  const auto& names = kSampleEventNames;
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
  sampled.options.event = event;
  if (what.starts_with("0x") || what.starts_with("0X")) {
    return parse_watched_address(what, sampled.options);
  }
  sampled.variable = what;
}

void aim_at_variable(int pid, const std::string& variable, SamplingOptions& sampling) {
  const std::vector<symbols::Variable> found = symbols::AddressSpace::find_variable(
      symbols::read_mappings(static_cast<std::uint32_t>(pid)), variable);
  if (found.size() != 1) {
    throw Error(fmt::format(
        "--sample-on: the program has {} global or static variables named '{}'. One in a shared "
        "library needs --pid, and any can be given by its address",
        found.empty() ? "no" : "several", variable));
  }
  const auto [address, size] = found.front();
  sampling.address = address;
  sampling.length = std::uint32_t{1} << std::countr_zero(address | std::bit_floor(size) | 8);
  if (sampling.length < size) {
    base::say(fmt::format("only the first {} of the {} bytes of '{}' are watched", sampling.length,
                          size, variable));
  }
}

// A sample takes its whole size in the ring, however little of the stack is in use.
std::uint32_t usual_stack_size(SampleEvent event, std::size_t ring_size) {
  constexpr std::size_t kLeast = 8 << 10;
  const bool comes_in_bursts = event == SampleEvent::page_faults || event == SampleEvent::writes;
  return static_cast<std::uint32_t>(
      comes_in_bursts ? kLeast : std::clamp(ring_size / 32, kLeast, 4 * kLeast));
}

class KernelSource final : public TracedSource {
 public:
  void declare(base::Parser& parser) override {
    parser.option("--sample", "HZ", hertz_,
                  "Sample stacks this often a second of CPU time, such as 999");
    parser.repeated_option(
        "--sample-on", "EVENTS", events_,
        "cpu-clock (the default), page-faults, writes:VARIABLE, writes:0xADDRESS[/BYTES], "
        "cycles, instructions, cache-misses or branch-misses");
    parser.option(
        "--sample-every", "N", every_,
        "In place of --sample: every Nth such event, or for the clock a time such as 250us");
    parser.option("--sample-stack", "SIZE", stack_text_,
                  "How much of the stack to unwind, up to 63k (32k)");
    parser.flag("--sched", sched_, "Record when each thread ran, was pre-empted or blocked");
    parser.repeated_option("--kernel", "GLOBS", tracepoint_globs_,
                           "Record the kernel's tracepoints, such as 'block:*'");
    parser.flag("--all-cpus", all_cpus_,
                "Apply --sample, --sched and --kernel to the whole machine");
  }

  std::optional<Needs> check(bool /*has_command*/) override {
    if (hertz_ || !events_.empty() || every_) check_sampling();
    if (stack_text_ && sampled_.empty()) throw UsageError("--sample-stack needs --sample");
    // A variable has no address until the program is loaded.
    needs_loaded_program_ =
        std::ranges::any_of(sampled_, [](const Sampled& each) { return !each.variable.empty(); });
    if (needs_loaded_program_) {
      return Needs{.option = "writes:VARIABLE",
                   .from_outside = true,
                   .ptrace = true,
                   .loaded_program = true};
    }
    if (!sampled_.empty() || sched_ || !tracepoint_globs_.empty()) {
      return Needs{.option = !sampled_.empty() ? "--sample"
                             : sched_          ? "--sched"
                                               : "--kernel",
                   .from_outside = true};
    }
    if (all_cpus_) throw UsageError("--all-cpus needs --sample or --sched, or else --kernel");
    return std::nullopt;
  }

  void join(Recording& recording) override {
    use_tracer(recording);
    if (!sampled_.empty()) tracer().tasks().keep_mappings();
    if (!tracepoint_globs_.empty()) tracepoints_.emplace(base::joined(tracepoint_globs_), tracer());
  }

  bool start(const Target& target, Recording& /*recording*/) override {
    if (tracepoints_) tracer().follow(target, tracepoints_->feed(all_cpus_), needs_loaded_program_);
    try {
      for (Sampled& sampled : sampled_) start_sampling(target, sampled);
      if (sched_) tracer().follow_switches(target, all_cpus_, needs_loaded_program_);
      return has_started_ = true;
    } catch (const PerfRefused& refusal) {
      const std::string cause =
          target.program ? refusal.what()
                         : fmt::format("cannot trace pid {}: {}", target.pid, refusal.what());
      if (!target.is_optional) throw Error(cause);
      base::say(fmt::format("{}. Recording goes on without {}samples and switches", cause,
                            target.program ? "" : "its "));
      return false;
    }
  }

  void summarise(RecordingSummary& summary) const override;
  [[nodiscard]] std::vector<DoctorLine> examine_machine() const override { return examine_perf(); }

 private:
  void check_sampling();
  void set_rate(Sampled& sampled, bool takes_hertz, bool takes_every) const;
  void start_sampling(const Target& target, Sampled& sampled);

  base::Option hertz_;
  std::vector<std::string> events_;
  base::Option every_;
  base::Option stack_text_;
  bool sched_ = false;
  std::vector<std::string> tracepoint_globs_;
  bool all_cpus_ = false;

  std::list<Sampled> sampled_;
  std::uint32_t stack_size_ = 0;  // bytes copied with each sample; 0 as the rings allow
  bool needs_loaded_program_ = false;
  std::optional<Tracepoints> tracepoints_;
  bool has_started_ = false;
};

void KernelSource::check_sampling() {
  const std::string list = events_.empty() ? "cpu-clock" : base::joined(events_);
  std::string_view rest = list;
  do {
    Sampled& sampled = sampled_.emplace_back();
    parse_event(filter::take_while(rest, [](char c) { return c != ','; }), sampled);
    const SampleEvent event = sampled.options.event;
    if (event != SampleEvent::writes &&
        std::ranges::count(sampled_, event,
                           [](const Sampled& each) { return each.options.event; }) > 1)
      sampled_.pop_back();
  } while (filter::take(rest, ',') && !filter::trim(rest).empty());
  const auto timed =
      static_cast<std::size_t>(std::ranges::count_if(sampled_, &Sampled::counts_time));
  // Among events of both kinds, --sample is for those that count time and --sample-every for the
  // rest.
  const bool is_mixed = timed != 0 && timed != sampled_.size();
  if (hertz_ && every_ && !is_mixed) throw UsageError("give either --sample or --sample-every");
  for (Sampled& sampled : sampled_) {
    set_rate(sampled, hertz_ && (!is_mixed || sampled.counts_time()),
             every_ && (!is_mixed || !sampled.counts_time()));
    if (sampled.variable.empty()) sampling_attributes(sampled.options);
  }
  if (!stack_text_) return;
  const std::uint64_t size = base::size_value("--sample-stack", *stack_text_);
  if (size < 64 || size > kLargestStackCopy)
    throw UsageError(fmt::format("--sample-stack: '{}' is not from 64 bytes to 63k", *stack_text_));
  stack_size_ = static_cast<std::uint32_t>(size);
}

void KernelSource::set_rate(Sampled& sampled, bool takes_hertz, bool takes_every) const {
  SamplingOptions& sampling = sampled.options;
  const std::string every = every_.value_or("");
  if (takes_hertz && sampling.event == SampleEvent::writes) {
    base::say("writes are all sampled, whatever --sample says; --sample-every N takes fewer");
  } else if (takes_every && sampling.event == SampleEvent::cpu_clock &&
             std::ranges::any_of(every, filter::is_letter)) {
    const Duration period = base::duration_value("--sample-every", every);
    sampling.period = static_cast<std::uint64_t>(std::max(period, Duration{1}).count());
  } else if (takes_every) {
    sampling.period = base::count_value("--sample-every", every, 1);
  } else if (takes_hertz || sampled.counts_time()) {
    const std::uint64_t most = highest_hertz();
    sampled.frequency =
        takes_hertz ? hertz_value(hertz_.value_or("")) : std::min(kDefaultHertz, most);
    if (sampled.frequency > most) {
      throw UsageError(
          fmt::format("--sample: {} is more than kernel.perf_event_max_sample_rate, {}",
                      sampled.frequency, most));
    }
  }
}

void KernelSource::start_sampling(const Target& target, Sampled& sampled) {
  SamplingOptions options = sampled.options;
  if (!sampled.variable.empty()) aim_at_variable(target.pid, sampled.variable, options);
  if (!sampled.records) sampled.records.emplace(options.event, tracer().tasks());
  // In another program the address is another variable's.
  const bool ends_at_exec = options.event == SampleEvent::writes && !all_cpus_ &&
                            (!target.program || needs_loaded_program_);
  const Feed feed{.tap = &*sampled.records,
                  .number = sampled.variable.empty() || all_cpus_ ? 0 : target.pid,
                  .attributes =
                      [options, ends_at_exec, frequency = sampled.frequency,
                       size = stack_size_](std::size_t ring_size) {
                        perf_event_attr attributes = sampling_attributes(options);
                        if (frequency != 0) set_frequency(attributes, frequency);
                        ask_for_stacks(
                            attributes,
                            size != 0 ? size : usual_stack_size(options.event, ring_size));
                        if (options.event == SampleEvent::cpu_clock) attributes.exclude_kernel = 0;
                        attributes.remove_on_exec = ends_at_exec;
                        return attributes;
                      },
                  .is_of_whole_machine = all_cpus_,
                  .smallest_ring = std::max<std::size_t>(64 << 10, std::size_t{4} * stack_size_)};
  try {
    if (!sampled.is_left_out && tracer().follow(target, feed, needs_loaded_program_))
      sampled.has_kernel_time = tracer().events_of(feed).attributes().exclude_kernel == 0;
  } catch (const PerfRefused& refusal) {
    if (!refusal.lacks_counter()) throw;
    base::say(fmt::format("this machine can't count {}, so the CPU clock is sampled instead",
                          name_of(options.event)));
    sampled.is_left_out = std::ranges::any_of(
        sampled_, [](const Sampled& each) { return each.options.event == SampleEvent::cpu_clock; });
    sampled.options = {};
    sampled.records.reset();
    if (sampled.frequency == 0) sampled.frequency = std::min(kDefaultHertz, highest_hertz());
    start_sampling(target, sampled);
  }
}

void KernelSource::summarise(RecordingSummary& summary) const {
  if (!has_started_) return;
  count_processes(summary);
  if (summary.next_step.empty() && (sched_ || !sampled_.empty()))
    summary.next_step = !sampled_.empty() ? "profile" : "profile --view blocked";
  std::string& text = summary.lines;
  for (const Sampled& sampled : sampled_) {
    if (!sampled.records || sampled.is_left_out) continue;
    const SampleEvent event = sampled.options.event;
    const Samples::Counts& counts = sampled.records->counts();
    text += fmt::format("\n  samples  {} on {}", base::count_text(counts.samples), name_of(event));
    if (event == SampleEvent::cpu_clock && !sampled.has_kernel_time) text += ", in user space only";
    if (counts.truncated != 0)
      text += fmt::format(", {} with a truncated stack", base::count_text(counts.truncated));
    if (counts.throttled != 0)
      text += fmt::format("; the kernel throttled sampling {}",
                          base::count_text(counts.throttled, "time"));
  }
  if (sched_) text += fmt::format("\n  switches {}", base::count_text(tracer().tasks().switches()));
  if (tracepoints_) {
    text += fmt::format("\n  kernel   {} of {}", base::count_text(tracepoints_->hits(), "hit"),
                        base::count_text(tracepoints_->kinds(), "tracepoint"));
  }
}

}  // namespace

std::unique_ptr<DataSource> kernel_source() { return std::make_unique<KernelSource>(); }

}  // namespace lookback::sources
