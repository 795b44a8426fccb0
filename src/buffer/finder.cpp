#include "buffer/finder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <fstream>
#include <map>
#include <sstream>

#include "base/error.hpp"
#include "buffer/present.hpp"
#include "ring/files.hpp"
#include "settings/channel_list.hpp"

namespace lookback::buffer {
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
         start.version != 0 && (start.ready != 0 || !ring::is_known_version(start.version));
}

// A line of /proc/PID/maps.
struct MappedBuffer {
  std::string range;
  std::uint64_t inode = 0;
  std::string path;
  bool was_removed = false;
};

std::vector<MappedBuffer> buffers_in_maps(std::uint32_t pid) {
  constexpr std::string_view kDeleted = " (deleted)";
  std::vector<MappedBuffer> found;
  std::ifstream maps(fmt::format("/proc/{}/maps", pid));
  for (std::string line; std::getline(maps, line);) {
    MappedBuffer mapped;
    mapped.was_removed = line.ends_with(kDeleted);
    if (mapped.was_removed) line.resize(line.size() - kDeleted.size());
    if (!line.ends_with(ring::kBufferSuffix)) continue;
    std::istringstream columns(line);
    std::string permissions, offset, device;
    columns >> mapped.range >> permissions >> offset >> device >> mapped.inode;
    std::getline(columns >> std::ws, mapped.path);
    // Only a buffer's own process maps its lock. Readers, and forked children, map other parts.
    if (permissions != "---s") continue;
    mapped.range.erase(0, mapped.range.find_first_not_of('0'));
    found.push_back(std::move(mapped));
  }
  return found;
}

std::shared_ptr<Buffer> open_mapped(std::uint32_t pid, const MappedBuffer& mapped, Access access) {
  const std::string& path = mapped.path;
  // The process's own view of the file systems comes first: it may be in a container.
  const fs::path inside = fmt::format("/proc/{}/root{}", pid, path);
  const std::pair<fs::path, int> ways[] = {
      {path, O_NOFOLLOW},
      {inside, O_NOFOLLOW},
      {fmt::format("/proc/{}/map_files/{}", pid, mapped.range), 0}};
  for (const auto& [way, flags] : ways) {
    // Only a file that is known to be the mapped one is opened: opening a device could do harm.
    const base::Descriptor place(open(way.c_str(), O_PATH | O_CLOEXEC | flags));
    struct stat status {};
    if (!place || fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_ino != mapped.inode)
      continue;
    base::Descriptor file(
        open(fmt::format("/proc/self/fd/{}", place.get()).c_str(), open_flags(access)));
    if (!file) base::fail(fmt::format("can't open the buffer of pid {}, {}", pid, path));
    if (!is_set_up(file.get())) return nullptr;
    auto buffer = std::make_shared<Buffer>(std::move(file), flags != 0 ? way : inside, access);
    buffer->set_found_in_pid(pid);
    return buffer;
  }
  return nullptr;
}

[[noreturn]] void explain_absence(std::uint32_t pid, const std::vector<fs::path>& folders) {
  for (const MappedBuffer& mapped : buffers_in_maps(pid)) {
    if (!mapped.was_removed) continue;
    throw Error(fmt::format(
        "process {} is recording, but its buffer {} was removed, so only root can read it. "
        "systemd-logind removes it at logout unless RemoveIPC=no: choose another LOOKBACK_DIR",
        pid, mapped.path));
  }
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

void put_in_order(Buffers& of_one_process) {
  std::ranges::sort(of_one_process, {},
                    [](const auto& buffer) { return buffer->identity().created; });
  for (std::size_t at = of_one_process.size() - 1; at != 0; --at)
    of_one_process[at - 1]->date_like(*of_one_process[at]);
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
    put_in_order(buffers);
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
                           buffers.back()->process_name(), ending_text(fate_of(*buffers.back())));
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
    base::fail("can't list the buffer folder " + folder.string(), EACCES);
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
  const base::Descriptor folder(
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
  base::Descriptor file(
      openat(folder.get(), path.filename().c_str(), open_flags(access) | O_NOFOLLOW));
  if (!file && errno != ENOENT && errno != ELOOP)
    base::fail("can't open the buffer " + path.string());
  if (!file || fstat(file.get(), &inner) != 0 || !is_owners_file() || !is_set_up(file.get()))
    return nullptr;
  return std::make_shared<Buffer>(std::move(file), path, access);
}

Buffers buffers_of_same_process(const std::shared_ptr<Buffer>& found) {
  Buffers buffers{found};
  for (const fs::path& path : files_of_same_process(*found)) {
    if (auto other = path != found->path() ? open_found(path, Access::read) : nullptr)
      buffers.push_back(std::move(other));
  }
  put_in_order(buffers);
  return buffers;
}

Buffers mapped_buffers(std::uint32_t pid, Access access) {
  Buffers buffers;
  for (const MappedBuffer& mapped : buffers_in_maps(pid)) {
    if (auto buffer = open_mapped(pid, mapped, access)) buffers.push_back(std::move(buffer));
  }
  return buffers;
}

std::vector<std::uint32_t> running_pids() {
  std::vector<std::uint32_t> pids;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const auto pid = std::strtoul(entry->path().filename().c_str(), nullptr, 10);
    if (pid != 0) pids.push_back(static_cast<std::uint32_t>(pid));
  }
  return pids;
}

std::vector<RemovedBuffer> removed_buffers(const std::vector<fs::path>& folders) {
  const auto is_wanted = [&](const fs::path& folder) {
    std::error_code error;
    // A user's folder may have gone as well, and then root has not listed it.
    return folders.empty() ||
           (geteuid() == 0 && !chosen_folder() &&
            folder.native().starts_with(ring::kDefaultFolderPrefix)) ||
           std::ranges::any_of(folders, [&](const fs::path& one) {
             return fs::weakly_canonical(one, error) == folder;
           });
  };
  std::vector<RemovedBuffer> found;
  for (const std::uint32_t pid : running_pids()) {
    for (const MappedBuffer& mapped : buffers_in_maps(pid)) {
      if (!mapped.was_removed || !is_wanted(fs::path(mapped.path).parent_path())) continue;
      RemovedBuffer removed{pid, {}, mapped.path, nullptr};
      try {
        removed.buffer = open_mapped(pid, mapped, Access::read);
      } catch (const Error&) {
        // The process is listed all the same, and a command that reads it gives the cause.
      }
      std::getline(std::ifstream(fmt::format("/proc/{}/comm", pid)), removed.process_name);
      // A process that is exiting has removed the file itself.
      if (!removed.buffer || !removed.buffer->exit_status()) found.push_back(std::move(removed));
    }
  }
  return found;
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
    base::Descriptor file(open(path.c_str(), open_flags(access)));
    if (!file && errno == ENOENT) {
      throw Error(fmt::format(
          "'{}' is neither a process id nor a file: 'lookback ps' lists the processes", process));
    }
    if (!file) base::fail("can't open " + path.string());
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

}  // namespace lookback::buffer
