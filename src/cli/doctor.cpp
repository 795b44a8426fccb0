// Each perf event that is tried here stays disabled, so nothing is traced.
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "capture/finder.hpp"
#include "capture/wording.hpp"
#include "cli/addons.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"
#include "os/error.hpp"
#include "tracers/hardware_branches.hpp"
#include "tracers/perf_attributes.hpp"
#include "tracers/perf_events.hpp"
#include "tracers/system.hpp"

namespace lookback::cli {
namespace {

using tracers::PerfScope;

struct Finding {
  const char* state;
  std::string fact;
  std::string advice{};
};

Finding fine(std::string fact) { return {"ok", std::move(fact)}; }
Finding limited(std::string fact, std::string advice) {
  return {"limited", std::move(fact), std::move(advice)};
}
Finding lacking(std::string fact, std::string advice) {
  return {"no", std::move(fact), std::move(advice)};
}

Finding check_clock() {
  const std::string source =
      tracers::first_line_of("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  if (source == "tsc" || source == "arch_sys_counter") {
    return fine(fmt::format("the kernel trusts the CPU's counter ({})", source));
  }
  return limited(
      fmt::format("the clock source is {}, so each event calls clock_gettime",
                  source.empty() ? "unknown" : source),
      "times are right, and events cost more; see available_clocksource in /sys for tsc");
}

Finding check_buffer_folder() {
  constexpr std::uint64_t kRoomForSome = std::uint64_t{64} << 20;
  const std::filesystem::path folder = capture::buffer_folder();
  const std::string elsewhere = "set LOOKBACK_DIR to a folder of your own, best on a tmpfs";
  struct stat status {};
  const bool exists = lstat(folder.c_str(), &status) == 0;
  if (exists && (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())) {
    return lacking(folder.string() + " is not a folder of yours", elsewhere);
  }
  const auto place = exists ? folder : std::filesystem::absolute(folder).parent_path();
  struct statvfs space {};
  if (access(place.c_str(), W_OK) != 0 || statvfs(place.c_str(), &space) != 0) {
    return lacking(fmt::format("{}: {}", place.string(), os::error_text(errno)), elsewhere);
  }
  const std::uint64_t room = std::uint64_t{space.f_bavail} * space.f_frsize;
  const std::string fact = fmt::format("{} free for {}", capture::size_text(room), folder.string());
  return room >= kRoomForSome
             ? fine(fact)
             : limited(fact, "run 'lookback clean', or enlarge it, as with docker's --shm-size");
}

// Why the kernel refuses this event, or nothing.
std::optional<std::string> refusal_of(const perf_event_attr& attributes, int tid = 0) {
  try {
    const tracers::PerfEvents events(attributes, {{tid}, {tid == 0 ? PerfScope::kAny : 0}}, 4096);
    if (events.attributes().exclude_kernel != attributes.exclude_kernel) return "not permitted";
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

Finding check_sampling() {
  if (const auto why = refusal_of(tracers::sampling_attributes({}))) {
    return lacking(*why,
                   "events, --locks and --alloc work without it; for the rest: sysctl "
                   "kernel.perf_event_paranoid=2, or docker's --cap-add PERFMON");
  }
  return fine(fmt::format("--sample, up to {} a second, and --sched",
                          tracers::kernel_setting("perf_event_max_sample_rate").value_or(0)));
}

Finding check_kernel_time() {
  perf_event_attr attributes = tracers::sampling_attributes({});
  attributes.exclude_kernel = 0;
  if (!refusal_of(attributes)) return fine("time in system calls is sampled too");
  return lacking("time in system calls is left out of profiles",
                 "needs CAP_PERFMON, or sysctl kernel.perf_event_paranoid=1");
}

Finding check_all_cpus() {
  if (!refusal_of(tracers::sampling_attributes({}), PerfScope::kAny)) return fine("--all-cpus");
  return lacking("--all-cpus is not permitted",
                 "needs CAP_PERFMON, or sysctl kernel.perf_event_paranoid=0");
}

Finding check_counters() {
  if (!refusal_of(tracers::sampling_attributes({.event = SampleEvent::cycles}))) {
    return fine("--sample-on cycles; this path has not been tested on real counters");
  }
  return lacking("none can be used, so --sample-on cycles samples the CPU clock",
                 "a virtual machine needs its host to pass the PMU through");
}

Finding check_watchpoints() {
  static std::uint64_t watched;
  const auto why = refusal_of(tracers::sampling_attributes(
      {.event = SampleEvent::writes, .address = reinterpret_cast<std::uintptr_t>(&watched)}));
  return why ? lacking(*why, "needs perf events and the CPU's debug registers")
             : fine("--sample-on writes:VARIABLE");
}

rlim_t soft_limit(int resource) {
  rlimit limit{};
  getrlimit(resource, &limit);
  return limit.rlim_cur;
}

std::string limit_text(rlim_t limit) {
  return limit == RLIM_INFINITY ? "unlimited" : capture::size_text(limit);
}

Finding check_locked_memory() {
  const rlim_t wanted = (rlim_t{1} << 20) * static_cast<rlim_t>(tracers::cpu_count());
  const rlim_t limit = soft_limit(RLIMIT_MEMLOCK);
  if (limit >= wanted || geteuid() == 0) return fine(limit_text(limit));
  return limited(
      limit_text(limit) + ", so sampling has smaller rings and copies less of each stack",
      fmt::format("ulimit -l {}", wanted >> 10));
}

Finding check_ptrace() {
  const std::int64_t scope = tracers::kernel_setting("yama/ptrace_scope").value_or(0);
  if (scope <= 1 || (scope == 2 && geteuid() == 0)) {
    return fine(
        fmt::format("kernel.yama.ptrace_scope is {}, which allows tracing a command", scope));
  }
  return lacking(fmt::format("kernel.yama.ptrace_scope is {}", scope),
                 "for writes:VARIABLE, use --pid or an address, or set it to 1");
}

Finding check_stepping() {
#if defined(__x86_64__)
  const Finding ptrace = check_ptrace();
  if (!ptrace.advice.empty()) return lacking(ptrace.fact, "set it to 1, or compile the blocks in");
  return fine("--branches and --within, on any program");
#else
  return lacking("only x86-64 programs can be stepped", "build with -fsanitize-coverage=trace-pc");
#endif
}

Finding check_branch_hardware(BranchSource source) {
  const bool is_store = source == BranchSource::hardware;
  if ((is_store && !tracers::has_branch_store()) ||
      refusal_of(tracers::branch_attributes({.source = source}))) {
    return lacking("none can be used; this path has not been run on hardware",
                   "--branches steps instead, or reads compiled-in blocks");
  }
  return fine(fmt::format("--branch-source {}; this path has not been run on hardware",
                          is_store ? "hardware" : "sampled"));
}

Finding check_cores() {
  const std::string pattern = tracers::first_line_of("/proc/sys/kernel/core_pattern");
  const rlim_t limit = soft_limit(RLIMIT_CORE);
  if (pattern.starts_with('|'))
    return fine("handed to " + pattern.substr(1, pattern.find(' ') - 1));
  if (limit != 0) return fine(fmt::format("written to '{}', size {}", pattern, limit_text(limit)));
  return limited("none are written; a buffer file outlives a crash without one",
                 "with LOOKBACK_DIR=none only a core keeps the history: ulimit -c unlimited");
}

Finding check_addons() {
  try {
    find_addon("alloc");
    return fine("--locks and --alloc, from " + find_addon("locks").parent_path().string());
  } catch (const Error& error) {
    return lacking(error.what(), "'cmake --install' puts them there");
  }
}

class Doctor final : public Command {
 public:
  void declare(Parser& /*parser*/) override {}

  int run() override {
    std::vector<std::vector<std::string>> rows;
    const auto add = [&rows](const char* subject, const Finding& finding) {
      rows.push_back({subject, finding.state, finding.fact});
      if (!finding.advice.empty()) rows.push_back({"", "", "-> " + finding.advice});
    };
    add("clock", check_clock());
    add("shared memory", check_buffer_folder());
    add("perf events", check_sampling());
    add("kernel time", check_kernel_time());
    add("whole machine", check_all_cpus());
    add("hardware counters", check_counters());
    add("watchpoints", check_watchpoints());
    add("locked memory", check_locked_memory());
    add("ptrace", check_ptrace());
    add("stepping", check_stepping());
    add("branch trace store", check_branch_hardware(BranchSource::hardware));
    add("last-branch records", check_branch_hardware(BranchSource::sampled));
    add("core files", check_cores());
    add("add-ons", check_addons());
    write_out(table(rows));
    return kDone;
  }
};

}  // namespace

std::unique_ptr<Command> doctor_command() { return std::make_unique<Doctor>(); }

}  // namespace lookback::cli
