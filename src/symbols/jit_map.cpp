#include "symbols/jit_map.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <utility>

#include <fmt/format.h>

namespace lookback::symbols {
namespace {

constexpr std::string_view kAnonymous = "[anonymous code]";

// The last of the process's pids, which is that in its own namespace. Empty if it has ended.
std::string own_pid_of(std::uint32_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("NSpid:")) return line.substr(line.rfind('\t') + 1);
  }
  return {};
}

}  // namespace

JitMap::JitMap(std::uint32_t pid, std::chrono::system_clock::time_point not_before)
    : pid_(pid), path_(fmt::format("/tmp/perf-{}.map", pid)), not_before_(not_before) {}

bool JitMap::has_names() {
  refresh();
  return !code_.empty();
}

void JitMap::refresh() {
  // A sample takes longer than this interval to get here, so the last look at the file is never
  // older than the sample.
  constexpr std::chrono::milliseconds kLookEvery{5};
  if (const auto now = std::chrono::steady_clock::now(); now - last_look_ > kLookEvery) {
    last_look_ = now;
    read_new_lines();
  }
}

void JitMap::learn_of_process() {
  struct stat process {};
  if (::stat(fmt::format("/proc/{}", pid_).c_str(), &process) == 0) user_ = process.st_uid;
  if (std::exchange(knows_process_, true)) return;
  const std::string own_pid = own_pid_of(pid_);
  base::Descriptor folder(::open(fmt::format("/proc/{}/root/tmp", pid_).c_str(),
                                 O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat its {};
  struct stat ours {};
  if (own_pid.empty() || !folder || ::fstat(folder.get(), &its) != 0) return;
  const bool is_shared =
      ::stat("/tmp", &ours) == 0 && its.st_dev == ours.st_dev && its.st_ino == ours.st_ino;
  if (!is_shared) its_folder_ = std::move(folder);
  its_path_ = is_shared ? fmt::format("/tmp/perf-{}.map", own_pid)
                        : fmt::format("/proc/self/fd/{}/perf-{}.map", its_folder_.get(), own_pid);
}

const Frame& JitMap::frame_at(std::uint64_t address) {
  refresh();
  const auto after = code_.upper_bound(address);
  if (after != code_.begin() && address < std::prev(after)->second.end) {
    return *std::prev(after)->second.frame;
  }
  static const Frame& anonymous = intern(Frame{.function = kAnonymous});
  return anonymous;
}

const Frame& JitMap::frame_or_placeholder_at(std::uint64_t address) {
  const Frame& frame = frame_at(address);
  return is_placeholder(frame) ? intern(Frame{.function = kAnonymous, .offset = address}) : frame;
}

bool JitMap::is_placeholder(const Frame& frame) {
  return frame.module.empty() && frame.function == kAnonymous;
}

void JitMap::read_new_lines() {
  learn_of_process();
  // A tool outside the container may have written the file for it.
  read_file(::access(its_path_.c_str(), F_OK) == 0 ? its_path_ : path_);
}

void JitMap::read_file(const std::string& path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<std::uint64_t>(status.st_size) == bytes_read_ ||
      status.st_mtim.tv_sec + 1 < std::chrono::system_clock::to_time_t(not_before_)) {
    return;
  }
  // Anybody can put a file in /tmp, so its owner must be root, the process's user or our own.
  if (status.st_uid != 0 && status.st_uid != user_ && status.st_uid != ::geteuid()) return;
  std::ifstream file(path);
  std::string line;
  // The JVM writes the whole file anew for each dump.
  if (bytes_read_ != 0) {
    file.seekg(static_cast<std::streamoff>(bytes_read_ - last_line_.size() - 1));
    if (!std::getline(file, line) || line != last_line_) bytes_read_ = 0;
    file.clear();
    file.seekg(static_cast<std::streamoff>(bytes_read_));
  }
  // A last line that has no newline is still being written, and is left for the next look.
  while (std::getline(file, line) && !file.eof()) {
    bytes_read_ += line.size() + 1;
    add_line(line);
    last_line_ = line;
  }
}

void JitMap::add_line(const std::string& line) {
  std::istringstream words(line);
  std::uint64_t start = 0;
  std::uint64_t size = 0;
  std::string name;
  if (!std::getline(words >> std::hex >> start >> size >> std::ws, name) || start + size <= start) {
    return;
  }
  // New code takes the place of all that it overlaps.
  auto first = code_.lower_bound(start);
  if (first != code_.begin() && std::prev(first)->second.end > start) --first;
  code_.erase(first, code_.lower_bound(start + size));
  code_[start] = {start + size, &intern(Frame{.function = name, .module = path_, .offset = start})};
}

}  // namespace lookback::symbols
