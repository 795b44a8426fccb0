#include "symbols/jit_map.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include <fmt/format.h>

namespace lookback::symbols {

JitMap::JitMap(std::uint32_t pid, std::chrono::system_clock::time_point not_before)
    : pid_(pid), path_(fmt::format("/tmp/perf-{}.map", pid)), not_before_(not_before) {}

bool JitMap::has_names() {
  refresh();
  return !code_.empty();
}

void JitMap::refresh() {
  // Samples get here later than this after they were taken, so the file is never too old for one.
  constexpr std::chrono::milliseconds kLookEvery{5};
  if (const auto now = std::chrono::steady_clock::now(); now - last_look_ > kLookEvery) {
    last_look_ = now;
    read_new_lines();
  }
}

// Anybody can put a file in /tmp.
bool JitMap::trusts(uid_t owner) {
  struct stat process {};
  if (::stat(fmt::format("/proc/{}", pid_).c_str(), &process) == 0) user_ = process.st_uid;
  return owner == 0 || owner == user_ || owner == ::geteuid();
}

const Frame& JitMap::frame_at(std::uint64_t address) {
  refresh();
  const auto after = code_.upper_bound(address);
  if (after != code_.begin() && address < std::prev(after)->second.end) {
    return *std::prev(after)->second.frame;
  }
  return intern(Frame{.function = "[anonymous code]"});
}

void JitMap::read_new_lines() {
  struct stat status {};
  if (::lstat(path_.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      static_cast<std::uint64_t>(status.st_size) <= bytes_read_ ||
      status.st_mtim.tv_sec + 1 < std::chrono::system_clock::to_time_t(not_before_) ||
      !trusts(status.st_uid)) {
    return;
  }
  std::ifstream file(path_);
  file.seekg(static_cast<std::streamoff>(bytes_read_));
  // A last line without its end is still being written.
  for (std::string line; std::getline(file, line) && !file.eof();) {
    bytes_read_ += line.size() + 1;
    add_line(line);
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
