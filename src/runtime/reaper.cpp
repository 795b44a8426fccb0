#include "runtime/reaper.hpp"

#include <algorithm>

#include "filter/quantity.hpp"
#include "filter/text.hpp"
#include "ring/files.hpp"
#include "runtime/folder.hpp"

namespace lookback::runtime {
namespace {

constexpr std::size_t kMostDeadBuffers = 32;
constexpr std::uint64_t kMostDeadBytes = 256 * ring::kMiB;
// The newest few count as much as crashes, or old crashes would leave no room for the latest run.
constexpr std::size_t kRecent = 8;
// Beyond this many files, most processes pass over those whose pid is in use. Asking that takes one
// system call and opening a file takes four, so starting stays cheap among thousands.
constexpr std::size_t kCrowd = 128;
constexpr int kReadFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;

bool is_same_process(std::string_view name, std::string_view own_name) noexcept {
  return name != own_name && filter::ends_with(name, ring::kBufferSuffix) &&
         filter::starts_with(name, std::string_view(own_name.data(), own_name.rfind('-') + 1));
}

std::uint64_t bytes_held(const struct stat& status) noexcept {
  return static_cast<std::uint64_t>(status.st_blocks) * 512;
}

// A file's pid can be in use though its buffer is dead: after an exec, or in another namespace.
bool is_pid_in_use(std::string_view name) noexcept {
  const auto pid = filter::parse_size(filter::take_while(name, filter::is_digit));
  return pid && *pid != 0 && *pid <= INT32_MAX && syscall(SYS_tgkill, *pid, *pid, 0) == 0;
}

// In the order in which dead buffers go.
enum class Worth : std::uint8_t { success, failure, unexplained, crash };

Worth worth_of(const ring::Header& header) noexcept {
  const ring::Ending ending = header.ending.load();
  if (ring::has_crashed(header)) return Worth::crash;
  // After exit(0), a buffer is there only because the user asked for it.
  if (header.exited.load() != 0 || ending == ring::Ending::failure) return Worth::failure;
  return ending == ring::Ending::success ? Worth::success : Worth::unexplained;
}

ring::Nanos last_active_of(const ring::Header& header) noexcept {
  const ring::Nanos latest = header.wall_clock.epoch_offset.load();
  return header.active.load() + (latest != ring::Nanos(0) ? latest : header.identity.epoch_offset);
}

struct Dead {
  ring::Nanos last_active;  // since the epoch
  std::uint64_t bytes;
  Worth worth;
  FileName name;
};

// Lives in zero-filled memory.
class Graveyard {
 public:
  void consider(const File& folder, const char* name) noexcept {
    const File file(folder.fd(), name, kReadFlags);
    struct stat status {};
    if (!file || fstat(file.fd(), &status) != 0 || !S_ISREG(status.st_mode) ||
        status.st_uid != geteuid() || ring::is_locked(file.fd(), ring::Lock::alive)) {
      return;
    }
    const bool whole = file.read(head_).size() == sizeof head_;
    const auto& header = *reinterpret_cast<const ring::Header*>(head_);
    // The folder may also hold the user's own files, and their saved copies.
    if (!whole || header.magic != ring::kMagic) return;
    const ring::Nanos created = std::chrono::seconds(status.st_mtim.tv_sec);
    if (!ring::is_known_version(header.version)) {
      add(folder, {created, bytes_held(status), Worth::unexplained, {}}, name);
    } else if (header.is_copy == 0 && !is_awaited(folder, header)) {
      const std::uint32_t exited = header.exited.load();
      if (header.ready.load() == 0 ||
          (exited != 0 && !is_kept(header.identity.keep, exited % ring::kExited))) {
        unlinkat(folder.fd(), name, 0);
      } else {
        add(folder, {last_active_of(header), bytes_held(status), worth_of(header), {}}, name);
      }
    }
  }

  // The newest is kept whatever its size, and so is the newest of those that are worth most.
  void remove_excess_bytes(const File& folder) noexcept {
    std::uint64_t bytes = 0;
    for (std::size_t at = 0; at < count_; ++at) bytes += dead_[at].bytes;
    while (bytes > kMostDeadBytes && count_ > 1) {
      const std::size_t least = least_worth_from(1);
      if (count_ == 2 && dead_[least].worth > dead_[0].worth) break;
      bytes -= dead_[least].bytes;
      remove(folder, least);
    }
  }

 private:
  // A running `record` has yet to drain it.
  static bool is_awaited(const File& folder, const ring::Header& header) noexcept {
    FileName name;
    const File control(folder.fd(), name.add(ring::text_in(header.identity.control)).c_str(),
                       kReadFlags);
    return control && ring::is_locked(control.fd(), ring::Lock::alive);
  }

  void add(const File& folder, const Dead& dead, const char* name) noexcept {
    std::size_t at = count_++;
    for (; at != 0 && dead_[at - 1].last_active < dead.last_active; --at) dead_[at] = dead_[at - 1];
    dead_[at] = dead;
    dead_[at].name.add(name);
    if (count_ > kMostDeadBuffers) remove(folder, least_worth_from(kRecent));
  }

  // Of equals, the oldest.
  [[nodiscard]] std::size_t least_worth_from(std::size_t first) const noexcept {
    std::size_t least = first;
    for (std::size_t at = first; at < count_; ++at) {
      if (dead_[at].worth <= dead_[least].worth) least = at;
    }
    return least;
  }

  void remove(const File& folder, std::size_t at) noexcept {
    unlinkat(folder.fd(), dead_[at].name.c_str(), 0);
    std::copy(dead_ + at + 1, dead_ + count_, dead_ + at);
    --count_;
  }

  alignas(ring::Header) char head_[sizeof(ring::Header)];
  std::size_t count_;
  Dead dead_[kMostDeadBuffers + 1];  // newest first
};

void remove_if_unlocked(const File& folder, const char* name) noexcept {
  const File file(folder.fd(), name, kReadFlags);
  if (file && !ring::is_locked(file.fd(), ring::Lock::alive)) unlinkat(folder.fd(), name, 0);
}

}  // namespace

bool reap(const File& folder, std::string_view own_name, std::uint64_t nonce) noexcept {
  std::size_t others = 0;
  std::uint64_t bytes = 0;
  bool has_earlier = false;
  each_file(folder, [&](const char* name) {
    const std::string_view text = name;
    if (filter::starts_with(text, "record-") && filter::ends_with(text, ring::kControlSuffix)) {
      remove_if_unlocked(folder, name);
    }
    if (!filter::ends_with(text, ring::kBufferSuffix) || text == own_name) return;
    has_earlier = has_earlier || is_same_process(text, own_name);
    struct stat status {};
    if (++others <= kMostDeadBuffers &&
        fstatat(folder.fd(), name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
      bytes += bytes_held(status);
    }
  });
  if (others <= kMostDeadBuffers && bytes <= kMostDeadBytes) return has_earlier;
  const bool opens_all = nonce % (others / kCrowd + 1) == 0;
  if (const Scratch<Graveyard> graveyard; graveyard) {
    each_file(folder, [&](const char* name) {
      const std::string_view text = name;
      if (filter::ends_with(text, ring::kBufferSuffix) &&
          text.size() < sizeof(ring::Identity::control) && (opens_all || !is_pid_in_use(text))) {
        graveyard->consider(folder, name);
      }
    });
    graveyard->remove_excess_bytes(folder);
  }
  return has_earlier;
}

void remove_earlier_buffers(const File& folder, std::string_view own_name) noexcept {
  each_file(folder, [&](const char* name) {
    if (is_same_process(name, own_name)) remove_if_unlocked(folder, name);
  });
}

}  // namespace lookback::runtime
