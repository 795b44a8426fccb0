#include "tracers/system.hpp"

#include <unistd.h>

#include <charconv>
#include <chrono>
#include <filesystem>
#include <fstream>

namespace lookback::tracers {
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

int cpu_count() { return static_cast<int>(::sysconf(_SC_NPROCESSORS_CONF)); }

}  // namespace lookback::tracers
