#include "recorder/machine.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/units.hpp"
#include "buffer/finder.hpp"
#include "sources/all_sources.hpp"
#include "sources/perf/system.hpp"

namespace lookback::recorder {
namespace {

using sources::DoctorLine;

DoctorLine examine_clock() {
  const std::string source =
      sources::first_line_of("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  if (source == "tsc" || source == "arch_sys_counter") {
    return {"clock", "ok", fmt::format("the kernel trusts the CPU's counter ({})", source)};
  }
  return {"clock", "limited",
          fmt::format("the clock source is {}, so each event calls clock_gettime",
                      source.empty() ? "unknown" : source),
          "times are right, and events cost more; see available_clocksource in /sys for tsc"};
}

DoctorLine examine_buffer_folder() {
  constexpr std::uint64_t kRoomForSome = std::uint64_t{64} << 20;
  const std::filesystem::path folder = buffer::buffer_folder();
  const std::string elsewhere = "set LOOKBACK_DIR to a folder of your own, best on a tmpfs";
  struct stat status {};
  const bool exists = lstat(folder.c_str(), &status) == 0;
  if (exists && (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())) {
    return {"shared memory", "no", folder.string() + " is not a folder of yours", elsewhere};
  }
  const auto place = exists ? folder : std::filesystem::absolute(folder).parent_path();
  struct statvfs space {};
  if (access(place.c_str(), W_OK) != 0 || statvfs(place.c_str(), &space) != 0) {
    return {"shared memory", "no", fmt::format("{}: {}", place.string(), base::error_text(errno)),
            elsewhere};
  }
  const std::uint64_t room = std::uint64_t{space.f_bavail} * space.f_frsize;
  const std::string fact = fmt::format("{} free for {}", base::size_text(room), folder.string());
  if (room >= kRoomForSome) return {"shared memory", "ok", fact};
  return {"shared memory", "limited", fact,
          "run 'lookback clean', or enlarge it, as with docker's --shm-size"};
}

DoctorLine examine_cores() {
  const std::string pattern = sources::first_line_of("/proc/sys/kernel/core_pattern");
  rlimit limit{};
  getrlimit(RLIMIT_CORE, &limit);
  const std::string size =
      limit.rlim_cur == RLIM_INFINITY ? "unlimited" : base::size_text(limit.rlim_cur);
  if (pattern.starts_with('|'))
    return {"core files", "ok", "handed to " + pattern.substr(1, pattern.find(' ') - 1)};
  if (limit.rlim_cur != 0)
    return {"core files", "ok", fmt::format("written to '{}', size {}", pattern, size)};
  return {"core files", "limited", "none are written; a buffer file outlives a crash without one",
          "with LOOKBACK_DIR=none only a core keeps the history: ulimit -c unlimited"};
}

}  // namespace

std::vector<DoctorLine> examine_machine() {
  std::vector<DoctorLine> findings{examine_clock(), examine_buffer_folder(), examine_cores()};
  for (const auto make : sources::kAllSources)
    std::ranges::move(make()->examine_machine(), std::back_inserter(findings));
  return findings;
}

}  // namespace lookback::recorder
