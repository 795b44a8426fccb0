#include "capture/finder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <fstream>
#include <map>
#include <sstream>

#include "os/error.hpp"
#include "ring/files.hpp"
#include "settings/channel_list.hpp"

namespace lookback::capture {
namespace {

namespace fs = std::filesystem;

// A FIFO in a buffer's place must not hang the reader.
int open_flags(Access access) {
  return (access == Access::write ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
}

std::optional<fs::path> chosen_folder() {
  const char* const chosen = secure_getenv("LOOKBACK_DIR");
  if (chosen == nullptr || filter::trim(chosen).empty() ||
      settings::choose(chosen, {ring::kNoFolder}))
    return std::nullopt;
  const fs::path folder = fs::absolute(chosen);
  return folder.has_filename() ? folder : folder.parent_path();
}

bool is_set_up(int fd) {
  struct {
    std::uint64_t magic;
    std::uint32_t version;
    std::uint32_t ready;
  } start{};
  return pread(fd, &start, sizeof start, 0) == sizeof start && start.magic == ring::kMagic &&
         start.version != 0 && (start.ready != 0 || start.version != ring::kVersion);
}

std::shared_ptr<Buffer> open_mapped(std::uint32_t pid, const std::string& range,
                                    std::uint64_t inode, const std::string& path, Access access) {
  // The process's own view of the file systems comes first: it may be in a container.
  const fs::path inside = fmt::format("/proc/{}/root{}", pid, path);
  const std::pair<fs::path, int> ways[] = {{path, O_NOFOLLOW},
                                           {inside, O_NOFOLLOW},
                                           {fmt::format("/proc/{}/map_files/{}", pid, range), 0}};
  for (const auto& [way, flags] : ways) {
    // Only a file that is known to be the mapped one is opened: opening a device could do harm.
    const os::Descriptor place(open(way.c_str(), O_PATH | O_CLOEXEC | flags));
    struct stat status {};
    if (!place || fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != inode)
      continue;
    os::Descriptor file(
        open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), open_flags(access)));
    if (!file) os::fail(fmt::format("can't open the buffer of pid {}, {}", pid, path));
    return is_set_up(file.get())
               ? std::make_shared<Buffer>(std::move(file), flags != 0 ? way : inside, access)
               : nullptr;
  }
  return nullptr;
}

[[noreturn]] void explain_absence(std::uint32_t pid, const std::vector<fs::path>& folders) {
  const std::string where =
      fmt::format("no buffer for pid {} in {}", pid, folders.front().string());
  if (kill(static_cast<pid_t>(pid), 0) == 0) {
    throw Error(where +
                ": is it linked with Lookback, and has it reached a call site? 'lookback ps' lists "
                "those that have");
  }
  if (errno == EPERM)
    throw Error(where + ": the process is another user's, so ask as that user or as root");
  throw Error(where +
              ", and no such process is running: a clean exit removes the buffer unless "
              "LOOKBACK_KEEP=always. "
              "'lookback ps' lists the buffers there are");
}

Buffers find_by_pid(std::uint32_t pid, Access access, Wanted wanted) {
  // By process, then by buffer.
  std::map<std::uint64_t, std::map<std::uint64_t, std::shared_ptr<Buffer>>> processes;
  const auto add = [&](const std::shared_ptr<Buffer>& buffer) {
    if (buffer) processes[buffer->identity().process].emplace(buffer->identity().nonce, buffer);
  };
  for (const auto& buffer : mapped_buffers(pid, access)) {
    add(buffer);
    for (const fs::path& path : files_of_same_process(*buffer)) {
      if (path != buffer->path()) add(open_found(path, access));
    }
  }
  const std::vector<fs::path> folders = folders_to_search();
  for (const fs::path& folder : folders) {
    for (const fs::path& path : buffer_files(folder, fmt::format("{}-", pid)))
      add(open_found(path, access));
  }
  if (processes.empty()) explain_absence(pid, folders);

  std::vector<Buffers> choices;
  for (const auto& [process, by_nonce] : processes) {
    Buffers& buffers = choices.emplace_back();
    for (const auto& [nonce, buffer] : by_nonce) buffers.push_back(buffer);
    std::ranges::sort(buffers, {}, [](const auto& buffer) { return buffer->identity().created; });
  }
  const auto is_dead = [](const Buffers& buffers) {
    return std::ranges::none_of(buffers, &Buffer::is_alive);
  };
  if (wanted == Wanted::running) {
    if (std::ranges::all_of(choices, is_dead)) {
      choices.resize(1);
    } else {
      std::erase_if(choices, is_dead);
    }
  }
  if (choices.size() == 1) return choices.front();
  std::string message =
      fmt::format("pid {} is ambiguous, since {} processes have had it. Name one by its file:", pid,
                  choices.size());
  for (const Buffers& buffers : choices) {
    message += fmt::format("\n  {}  ({}, {})", buffers.back()->path().string(),
                           buffers.back()->process_name(), state_of(*buffers.back()));
  }
  throw Error(message);
}

}  // namespace

fs::path buffer_folder() {
  return chosen_folder().value_or(fmt::format("{}{}", ring::kDefaultFolderPrefix, geteuid()));
}

std::vector<fs::path> folders_to_search() {
  std::vector<fs::path> folders{buffer_folder()};
  if (geteuid() != 0 || chosen_folder()) return folders;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folders.front().parent_path(), error)) {
    std::string_view user = entry.path().native();
    if (!user.starts_with(ring::kDefaultFolderPrefix) || entry.path() == folders.front()) continue;
    user.remove_prefix(ring::kDefaultFolderPrefix.size());
    if (std::ranges::all_of(user, filter::is_digit)) folders.push_back(entry.path());
  }
  return folders;
}

std::vector<fs::path> buffer_files(const fs::path& folder, std::string_view prefix) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    // Saved copies may lie there too, under names of the user's choosing.
    if (name.starts_with(prefix) && name.ends_with(ring::kBufferSuffix) &&
        filter::is_digit(name.front()) && std::ranges::count(name, '-') == 2) {
      paths.push_back(entry->path());
    }
  }
  if (error == std::errc::permission_denied)
    os::fail("can't list the buffer folder " + folder.string(), EACCES);
  std::ranges::sort(paths);
  return paths;
}

std::vector<fs::path> files_of_same_process(const Buffer& buffer) {
  const std::string name = buffer.path().filename();
  const std::size_t last_part = name.rfind('-');
  if (last_part == std::string::npos) return {};
  return buffer_files(buffer.path().parent_path(), name.substr(0, last_part + 1));
}

std::shared_ptr<Buffer> open_found(const fs::path& path, Access access) {
  const os::Descriptor folder(
      open(path.parent_path().c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat outer {};
  struct stat inner {};
  const auto is_owners_file = [&] {
    return S_ISREG(inner.st_mode) && inner.st_uid == outer.st_uid;
  };
  if (!folder || fstat(folder.get(), &outer) != 0 ||
      fstatat(folder.get(), path.filename().c_str(), &inner, AT_SYMLINK_NOFOLLOW) != 0 ||
      !is_owners_file()) {
    return nullptr;
  }
  os::Descriptor file(
      openat(folder.get(), path.filename().c_str(), open_flags(access) | O_NOFOLLOW));
  if (!file && errno != ENOENT && errno != ELOOP)
    os::fail("can't open the buffer " + path.string());
  if (!file || fstat(file.get(), &inner) != 0 || !is_owners_file() || !is_set_up(file.get()))
    return nullptr;
  return std::make_shared<Buffer>(std::move(file), path, access);
}

Buffers mapped_buffers(std::uint32_t pid, Access access) {
  constexpr std::string_view kDeleted = " (deleted)";
  Buffers buffers;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    if (line.ends_with(kDeleted)) line.resize(line.size() - kDeleted.size());
    if (!line.ends_with(ring::kBufferSuffix)) continue;
    std::istringstream columns(line);
    std::string range, permissions, offset, device, path;
    std::uint64_t inode = 0;
    std::getline(columns >> range >> permissions >> offset >> device >> inode >> std::ws, path);
    // Only a buffer's own process maps its lock. Readers, and forked children, map other parts.
    if (permissions != "---s") continue;
    range.erase(0, range.find_first_not_of('0'));
    if (auto buffer = open_mapped(pid, range, inode, path, access)) {
      buffer->set_found_in_pid(pid);
      buffers.push_back(std::move(buffer));
    }
  }
  return buffers;
}

std::optional<std::uint32_t> parse_pid(std::string_view text) {
  constexpr std::string_view kPrefix = "pid:";
  std::string_view digits = filter::trim(text);
  const bool is_explicit = filter::equal_ignoring_case(digits.substr(0, kPrefix.size()), kPrefix);
  if (is_explicit) digits = filter::trim(digits.substr(kPrefix.size()));
  const bool is_number = !digits.empty() && std::ranges::all_of(digits, filter::is_digit);
  if (!is_number && !is_explicit) return std::nullopt;
  std::int32_t pid = 0;
  const bool is_pid =
      is_number &&
      std::from_chars(digits.data(), digits.data() + digits.size(), pid).ec == std::errc() &&
      pid > 0;
  std::error_code error;
  const bool is_path = fs::exists(fs::symlink_status(text, error));
  if (!is_pid && is_path) return std::nullopt;
  if (!is_pid) throw UsageError(fmt::format("'{}' is not a process id", text));
  if (is_path && !is_explicit) {
    throw UsageError(fmt::format(
        "'{0}' is both a number and a path: write pid:{0} for the process, or ./{0} for the path",
        digits));
  }
  return static_cast<std::uint32_t>(pid);
}

Buffers find_process(std::string_view process, Access access, Wanted wanted) {
  Buffers buffers;
  if (const auto pid = parse_pid(process)) {
    buffers = find_by_pid(*pid, access, wanted);
  } else {
    const fs::path path(process);
    os::Descriptor file(open(path.c_str(), open_flags(access)));
    if (!file && errno == ENOENT) {
      throw Error(fmt::format(
          "'{}' is neither a process id nor a file: 'lookback ps' lists the processes", process));
    }
    if (!file) os::fail("can't open " + path.string());
    buffers = {std::make_shared<Buffer>(std::move(file), path, access)};
  }
  if (wanted == Wanted::running) {
    std::erase_if(buffers, [](const auto& buffer) { return !buffer->is_alive(); });
    if (buffers.empty()) {
      throw Error(fmt::format(
          "process {0} is no longer recording: 'lookback print {0}' shows what it did", process));
    }
  }
  return buffers;
}

std::string state_of(const Buffer& buffer) {
  if (buffer.is_alive()) return "running";
  const auto status = buffer.exit_status();
  return status ? fmt::format("exited with status {}", *status) : "dead";
}

}  // namespace lookback::capture
