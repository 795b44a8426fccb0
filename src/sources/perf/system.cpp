#include "sources/perf/system.hpp"

#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>

#include "buffer/finder.hpp"
#include "filter/site_globs.hpp"

namespace lookback::sources {
namespace {

template <typename T>
std::optional<T> leading_number(std::string_view text, int base = 10) {
  T number{};
  if (std::from_chars(text.data(), text.data() + text.size(), number, base).ec != std::errc{}) {
    return std::nullopt;
  }
  return number;
}

// Empty if the thread has ended.
std::string status_text(int tid, std::string_view key) {
  const std::string start = std::string(key) + ":\t";
  std::ifstream status("/proc/" + std::to_string(tid) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(start)) return line.substr(start.size());
  }
  return {};
}

}  // namespace

std::int64_t monotonic_now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

std::string first_line_of(const std::string& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

std::optional<std::int64_t> kernel_setting(const std::string& name) {
  return leading_number<std::int64_t>(first_line_of("/proc/sys/kernel/" + name));
}

std::vector<int> threads_of(int pid) {
  std::vector<int> tids;
  std::error_code error;
  for (std::filesystem::directory_iterator at("/proc/" + std::to_string(pid) + "/task", error), end;
       !error && at != end; at.increment(error)) {
    if (const auto tid = leading_number<int>(at->path().filename().native())) tids.push_back(*tid);
  }
  return tids;
}

std::optional<int> process_of(int tid) { return leading_number<int>(status_text(tid, "Tgid")); }

std::optional<int> parent_of(int pid) { return leading_number<int>(status_text(pid, "PPid")); }

std::vector<int> descendants_of(int pid) {
  std::multimap<int, int> children;
  for (const std::uint32_t each : buffer::running_pids()) {
    const auto child = static_cast<int>(each);
    if (const auto parent = parent_of(child); parent && child != getpid() && is_running(child))
      children.emplace(*parent, child);
  }
  std::vector<int> found{pid};
  for (std::size_t at = 0; at < found.size(); ++at) {
    while (const auto child = children.extract(found[at])) found.push_back(child.mapped());
  }
  return {found.begin() + 1, found.end()};
}

std::vector<int> processes_named(std::string_view globs) {
  constexpr std::size_t kLongestName = 15;
  std::vector<int> found;
  for (const std::uint32_t each : buffer::running_pids()) {
    const auto pid = static_cast<int>(each);
    const std::string name = thread_name(pid, pid);
    bool matches = filter::selects(globs, {name, ""});
    // The kernel cuts a name short, and the program's file has the rest.
    if (std::error_code error; !matches && name.size() == kLongestName) {
      const auto program =
          std::filesystem::read_symlink("/proc/" + std::to_string(pid) + "/exe", error);
      matches = filter::selects(globs, {program.filename().native(), ""});
    }
    if (matches && pid != getpid() && is_running(pid) && !is_kernel_thread(pid))
      found.push_back(pid);
  }
  return found;
}

bool is_kernel_thread(int pid) {
  return first_line_of("/proc/" + std::to_string(pid) + "/cmdline").empty() &&
         (pid == 2 || parent_of(pid) == 2);
}

std::uint64_t status_number(int tid, std::string_view key, int base) {
  return leading_number<std::uint64_t>(status_text(tid, key), base).value_or(0);
}

std::string thread_name(int pid, int tid) {
  return first_line_of("/proc/" + std::to_string(pid) + "/task/" + std::to_string(tid) + "/comm");
}

bool is_running(int pid) {
  const std::string state = status_text(pid, "State");
  // The main thread may end before the others.
  return !state.empty() && (state.front() != 'Z' || threads_of(pid).size() > 1);
}

std::vector<int> cpus_in(std::string_view list) {
  std::vector<int> cpus;
  while (!list.empty()) {
    const std::string_view range = list.substr(0, list.find(','));
    const auto first = leading_number<std::uint16_t>(range);
    const auto last = leading_number<std::uint16_t>(range.substr(range.find('-') + 1));
    if (!first || !last) return {};
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
    list.remove_prefix(std::min(range.size() + 1, list.size()));
  }
  return cpus;
}

std::vector<int> online_cpus() {
  std::vector<int> cpus = cpus_in(first_line_of("/sys/devices/system/cpu/online"));
  if (!cpus.empty()) return cpus;
  // A sandbox may have no /sys.
  cpus.resize(static_cast<std::size_t>(::sysconf(_SC_NPROCESSORS_CONF)));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

int cpu_count() { return static_cast<int>(online_cpus().size()); }

}  // namespace lookback::sources
