// --waits, from the best source that is allowed.
#include <fmt/format.h>

#include <array>

#include "base/units.hpp"
#include "sources/addons/preload.hpp"
#include "sources/all_sources.hpp"
#include "sources/perf/permissions.hpp"
#include "sources/perf/traced_source.hpp"
#include "sources/waits/kernel_waits.hpp"
#include "sources/waits/polled_waits.hpp"

namespace lookback::sources {
namespace {

constexpr const char* kNeededTracepoint = "raw_syscalls:sys_enter";

class WaitsSource final : public TracedSource {
 public:
  void declare(base::Parser& parser) override {
    parser.flag("--waits", is_wanted_,
                "Record blocked time with its stack, call, object and waker");
    parser.option("--waits-from", "SOURCE", chosen_,
                  "In place of the best that is allowed: kernel, library or proc");
  }

  std::optional<Needs> check(bool has_command) override {
    if (!is_wanted_ && !chosen_) return std::nullopt;
    if (chosen_) {
      constexpr std::array<std::string_view, 3> kNames{"kernel", "library", "proc"};
      from_ = static_cast<From>(base::choice_value("--waits-from", *chosen_, kNames));
    } else if (refusal_of_tracepoint(kNeededTracepoint)) {
      from_ = has_command ? From::library : From::proc;
    }
    if (from_ == From::library && !has_command)
      throw UsageError(
          "--waits-from library goes with a command: it is loaded as a program starts");
    if (from_ == From::proc && has_command) throw UsageError("--waits-from proc goes with --pid");
    return Needs{.option = "--waits", .from_outside = from_ != From::library};
  }

  void prepare(Setup& setup) const override {
    if (from_ != From::library) return;
    setup.preloads.push_back(find_profile_library());
    if (std::getenv("LOOKBACK_PROFILE") == nullptr)
      setup.variables.emplace_back("LOOKBACK_PROFILE=-samples,-outliers");
  }

  void join(Recording& recording) override {
    if (from_ == From::proc) polled_.emplace(recording);
    if (from_ != From::kernel) return;
    use_tracer(recording);
    kernel_.emplace(recording);
  }

  bool start(const Target& target, Recording& /*recording*/) override {
    if (kernel_) kernel_->follow(target);
    if (polled_) polled_->follow(target.pid);
    return from_ != From::library;
  }

  void drain(Sink& sink) override {
    TracedSource::drain(sink);
    if (polled_) polled_->drain(sink);
  }

  void show_unfinished(Sink& sink) override {
    if (kernel_) kernel_->show_unfinished(tracer().written_until(), sink);
    if (polled_) polled_->show_unfinished(sink);
    TracedSource::show_unfinished(sink);
  }

  void finish(Sink& sink) override {
    TracedSource::finish(sink);
    if (kernel_) show_unfinished(sink);
    if (polled_) polled_->finish(sink);
  }

  void summarise(RecordingSummary& summary) const override {
    count_processes(summary);
    if (summary.next_step.empty()) summary.next_step = "profile --view blocked";
    summary.lines += "\n  waits    ";
    if (kernel_) {
      summary.lines += fmt::format("{} from the kernel", base::count_text(kernel_->count()));
    } else if (polled_) {
      summary.processes = std::max(summary.processes, polled_->processes());
      summary.lines += fmt::format(
          "{} from /proc, looked at every {}: shorter ones and wakers are not seen{}",
          base::count_text(polled_->count()), base::duration_text(PolledWaits::kPeriod),
          polled_->lacks_calls() ? ", and calls and stacks need the right to ptrace" : "");
    } else {
      summary.lines += "from the profile library, which leaves out the short ones";
      summary.advice_if_empty = "a static or set-uid program can't be preloaded into";
    }
  }

  [[nodiscard]] std::vector<DoctorLine> examine_machine() const override {
    DoctorLine finding =
        examine_tracepoints("waits", kNeededTracepoint, "--waits, from the kernel");
    if (finding.advice.empty()) return {finding};
    return {{"waits", "limited",
             "--waits uses the profile library for a command, and polls /proc for --pid",
             "for every wait and its waker, " + finding.advice}};
  }

 private:
  enum class From : std::uint8_t { kernel, library, proc };

  bool is_wanted_ = false;
  base::Option chosen_;
  From from_ = From::kernel;
  std::optional<KernelWaits> kernel_;
  std::optional<PolledWaits> polled_;
};

}  // namespace

std::unique_ptr<DataSource> waits_source() { return std::make_unique<WaitsSource>(); }

}  // namespace lookback::sources
