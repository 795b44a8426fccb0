#include "sources/perf/permissions.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/units.hpp"
#include "sources/perf/perf_attributes.hpp"
#include "sources/perf/perf_events.hpp"
#include "sources/perf/system.hpp"
#include "sources/perf/tracefs.hpp"

namespace lookback::sources {
namespace {

DoctorLine examine_sampling() {
  if (const auto why = refusal_of(sampling_attributes({}))) {
    return {"perf events", "no", *why,
            "events, --locks and --alloc work without it; for the rest: sysctl "
            "kernel.perf_event_paranoid=2, or docker's --cap-add PERFMON"};
  }
  return {"perf events", "ok",
          fmt::format("--sample, up to {} a second, and --sched",
                      kernel_setting("perf_event_max_sample_rate").value_or(0))};
}

DoctorLine examine_kernel_time() {
  perf_event_attr attributes = sampling_attributes({});
  attributes.exclude_kernel = 0;
  if (!refusal_of(attributes)) return {"kernel time", "ok", "time in system calls is sampled too"};
  return {"kernel time", "no", "time in system calls is left out of profiles",
          "needs CAP_PERFMON, or sysctl kernel.perf_event_paranoid=1"};
}

DoctorLine examine_all_cpus() {
  if (!refusal_of(sampling_attributes({}), PerfScope::kAny))
    return {"whole machine", "ok", "--all-cpus"};
  return {"whole machine", "no", "--all-cpus is not permitted",
          "needs CAP_PERFMON, or sysctl kernel.perf_event_paranoid=0"};
}

DoctorLine examine_counters() {
  if (!refusal_of(sampling_attributes({.event = SampleEvent::cycles}))) {
    return {"hardware counters", "ok",
            "--sample-on cycles; this path has not been tested on real counters"};
  }
  return {"hardware counters", "no",
          "none can be used, so --sample-on cycles samples the CPU clock",
          "a virtual machine needs its host to pass the PMU through"};
}

DoctorLine examine_watchpoints() {
  static std::uint64_t watched;
  const auto why = refusal_of(sampling_attributes(
      {.event = SampleEvent::writes, .address = reinterpret_cast<std::uintptr_t>(&watched)}));
  if (why) return {"watchpoints", "no", *why, "needs perf events and the CPU's debug registers"};
  return {"watchpoints", "ok", "--sample-on writes:VARIABLE"};
}

DoctorLine examine_locked_memory() {
  const rlim_t wanted = (rlim_t{1} << 20) * static_cast<rlim_t>(cpu_count());
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const std::string text =
      limit.rlim_cur == RLIM_INFINITY ? "unlimited" : base::size_text(limit.rlim_cur);
  if (limit.rlim_cur >= wanted || geteuid() == 0) return {"locked memory", "ok", text};
  return {"locked memory", "limited",
          text + ", so sampling has smaller rings and copies less of each stack",
          fmt::format("ulimit -l {}", wanted >> 10)};
}

}  // namespace

std::optional<std::string> refusal_of(const perf_event_attr& attributes, int tid) {
  try {
    const PerfEvents events(attributes, {{tid}, {tid == 0 ? PerfScope::kAny : 0}}, 4096);
    if (events.attributes().exclude_kernel != attributes.exclude_kernel) return "not permitted";
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

std::optional<std::string> refusal_of_tracepoint(const std::string& name) {
  try {
    const PerfEvents events(tracepoint_attributes(),
                            {{0}, {PerfScope::kAny}, {{Tracefs().format_of(name).id}}}, 4096);
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

DoctorLine examine_tracepoints(const char* subject, const std::string& name, const char* options) {
  const auto why = refusal_of_tracepoint(name);
  if (!why) return {subject, "ok", options};
  return {subject, "no", fmt::format("{}: {}", options, *why),
          "the least that will do is CAP_PERFMON, with tracefs mounted and readable; mounting it "
          "takes CAP_SYS_ADMIN"};
}

DoctorLine examine_ptrace() {
  const std::int64_t scope = kernel_setting("yama/ptrace_scope").value_or(0);
  if (scope <= 1 || (scope == 2 && geteuid() == 0)) {
    return {"ptrace", "ok",
            fmt::format("kernel.yama.ptrace_scope is {}, which allows tracing a command", scope)};
  }
  return {"ptrace", "no", fmt::format("kernel.yama.ptrace_scope is {}", scope),
          "for writes:VARIABLE, use --pid or an address, or set it to 1"};
}

std::vector<DoctorLine> examine_perf() {
  return {examine_sampling(),
          examine_kernel_time(),
          examine_all_cpus(),
          examine_counters(),
          examine_watchpoints(),
          examine_locked_memory(),
          examine_ptrace(),
          examine_tracepoints("tracepoints", "sched:sched_process_fork", "--kernel")};
}

}  // namespace lookback::sources
