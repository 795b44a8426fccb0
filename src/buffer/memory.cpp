#include "buffer/memory.hpp"

#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <fstream>
#include <optional>

#include "base/units.hpp"

namespace lookback::buffer {
namespace {

namespace fs = std::filesystem;

// The number after `key` in a file of such lines, or the file's only number.
std::optional<std::uint64_t> read_number(const fs::path& path, std::string_view key = {}) {
  std::ifstream file(path);
  for (std::string word; !key.empty() && file >> word && word != key;) {
  }
  std::uint64_t number = 0;
  return file >> number ? std::optional(number) : std::nullopt;
}

// What the control groups of this process leave it. Their page cache can be reclaimed.
std::uint64_t room_in_cgroups() {
  std::uint64_t room = UINT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (fs::path group = line.substr(4);; group = group.parent_path()) {
      const fs::path folder = "/sys/fs/cgroup" / group;
      if (const auto most = read_number(folder / "memory.max")) {
        const std::uint64_t used = read_number(folder / "memory.stat", "anon").value_or(0) +
                                   read_number(folder / "memory.stat", "shmem").value_or(0);
        room = std::min(room, *most - std::min(*most, used));
      }
      if (group.empty()) break;
    }
  }
  return room;
}

}  // namespace

void check_room(const fs::path& folder, std::uint64_t size, std::uint64_t held) {
  const auto check = [&](std::uint64_t room, const std::string& where) {
    if (size > held && size - held > room) {
      throw Error(fmt::format("a buffer of {} doesn't fit: only {} is available {}",
                              base::size_text(size), base::size_text(room + held), where));
    }
  };
  struct statfs system {};
  fs::path existing = folder;
  while (statfs(existing.c_str(), &system) != 0 && existing.has_relative_path())
    existing = existing.parent_path();
  if (system.f_blocks != 0)
    check(system.f_bavail * static_cast<std::uint64_t>(system.f_bsize), "in " + folder.string());
  if (system.f_type != TMPFS_MAGIC) return;
  if (const auto kib = read_number("/proc/meminfo", "MemAvailable:"))
    check(*kib * 1024, "in this machine's memory");
  check(room_in_cgroups(), "under the memory limit of this control group");
}

}  // namespace lookback::buffer
