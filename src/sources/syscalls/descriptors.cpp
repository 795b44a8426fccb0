#include "sources/syscalls/descriptors.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/socket_address.hpp"

namespace lookback::sources {
namespace {

using model::WaitKind;

std::string end_of_socket(int socket, decltype(&getsockname) ask) {
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  if (ask(socket, reinterpret_cast<sockaddr*>(&address), &size) != 0) return {};
  return base::socket_address_text(std::as_bytes(std::span(&address, 1)).first(size));
}

// As the profile library names them: by the peer or, without one, by its own address.
std::string name_of_socket(std::uint32_t pid, int fd) {
  const base::Descriptor process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  const base::Descriptor socket(static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), fd, 0)));
  std::string name = end_of_socket(socket.get(), getpeername);
  const std::string own = name.empty() ? end_of_socket(socket.get(), getsockname) : "";
  if (!own.empty()) name = own + " (local)";
  ucred peer{};
  socklen_t size = sizeof peer;
  // A listener is told its own pid.
  if (!name.empty() && getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
      peer.pid > 0 && static_cast<std::uint32_t>(peer.pid) != pid) {
    return fmt::format("{} (pid {})", own.empty() ? name : own, peer.pid);
  }
  return name;
}

}  // namespace

OpenFile look_up_descriptor(std::uint32_t pid, int fd) {
  std::error_code error;
  OpenFile file{std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, fd), error)};
  // The link says what it is. A stat could hang, on the very file system that the program waits
  // for.
  if (file.name.starts_with("socket:")) {
    file.kind = WaitKind::socket;
    if (std::string peer = name_of_socket(pid, fd); !peer.empty()) file.name = std::move(peer);
  } else if (file.name.starts_with("pipe:")) {
    file.kind = WaitKind::pipe;
  } else if (file.name.starts_with('/') && !file.name.starts_with("/dev/")) {
    file.kind = WaitKind::file;
  }
  return file;
}

void DescriptorNames::foresee_close(const ThreadMoment& at, int fd) {
  std::int64_t& latest = processes_[at.pid].latest_closes[fd];
  latest = std::max(latest, at.time);
}

const OpenFile& DescriptorNames::find(const ThreadMoment& at, int fd) {
  Process& process = processes_[at.pid];
  Entry& entry = process.entries[fd];
  if (std::exchange(entry.is_looked_up, true)) return entry.file;
  // A close's own descriptor is gone as well, by the time that it is decoded.
  const auto is_closed_since = [&] {
    const auto is_in = [&at](const Process& where, int which) {
      const auto close = where.latest_closes.find(which);
      return close != where.latest_closes.end() && close->second >= at.time;
    };
    return is_in(process, fd) || is_in(process, kAll) || is_in(processes_[0], kAll);
  };
  if (is_closed_since()) return entry.file;
  OpenFile file = look_up_descriptor(at.pid, fd);
  // A main thread that has ended before the others lists none.
  if (file.name.empty() && at.tid != 0 && at.tid != at.pid) file = look_up_descriptor(at.tid, fd);
  if (!file.name.empty() && catch_up_() && !is_closed_since()) entry.file = std::move(file);
  return entry.file;
}

void DescriptorNames::open(std::uint32_t pid, int fd, OpenFile as_given) {
  processes_[pid].entries[fd] = {std::move(as_given)};
}

void DescriptorNames::duplicate(const ThreadMoment& at, int from, int to) {
  if (from != to) open(at.pid, to, find(at, from));
}

void DescriptorNames::close(std::uint32_t pid, int fd) { processes_[pid].entries.erase(fd); }

void DescriptorNames::fork(std::uint32_t parent, std::uint32_t child) {
  auto entries = processes_[parent].entries;
  processes_[child].entries = std::move(entries);
}

// Which others an exec has closed is unknown.
void DescriptorNames::exec(std::uint32_t pid) {
  auto& entries = processes_[pid].entries;
  std::erase_if(entries, [](const auto& entry) { return entry.first > STDERR_FILENO; });
  for (auto& [fd, entry] : entries) entry.is_looked_up = false;
}

void DescriptorNames::close_from(std::uint32_t pid, int first) {
  std::erase_if(processes_[pid].entries,
                [first](const auto& entry) { return entry.first >= first; });
}

void DescriptorNames::forget(std::uint32_t pid) { processes_.erase(pid); }

void DescriptorNames::forget_all() {
  for (auto& [pid, process] : processes_) process.entries.clear();
}

}  // namespace lookback::sources
