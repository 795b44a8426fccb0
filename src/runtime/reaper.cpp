#include "runtime/reaper.hpp"

#include <algorithm>

#include "filter/text.hpp"
#include "ring/files.hpp"
#include "runtime/folder.hpp"

namespace lookback::runtime {
namespace {

constexpr std::size_t kMostDeadBuffers = 32;
constexpr std::uint64_t kMostDeadBytes = 256 * ring::kMiB;
// Beyond this many files only some processes look, so that starting stays cheap among thousands.
constexpr std::size_t kCrowd = 128;
constexpr int kReadFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;

bool is_same_process(std::string_view name, std::string_view own_name) noexcept {
  return name != own_name && filter::ends_with(name, ring::kBufferSuffix) &&
         filter::starts_with(name, std::string_view(own_name.data(), own_name.rfind('-') + 1));
}

std::uint64_t bytes_held(const struct stat& status) noexcept {
  return static_cast<std::uint64_t>(status.st_blocks) * 512;
}

struct Dead {
  ring::Nanos last_active;  // since the epoch
  std::uint64_t bytes;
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
    if (header.version != ring::kVersion) {
      keep_if_recent(folder, created, status, name);
    } else if (header.is_copy == 0 && !is_awaited(folder, header)) {
      const std::uint32_t exited = header.exited.load();
      if (header.ready.load() == 0 ||
          (exited != 0 && !is_kept(header.identity.keep, exited % ring::kExited))) {
        unlinkat(folder.fd(), name, 0);
      } else {
        keep_if_recent(folder, header.active.load() + header.identity.epoch_offset, status, name);
      }
    }
  }

  // The newest is kept whatever its size.
  void remove_excess_bytes(const File& folder) noexcept {
    std::uint64_t bytes = 0;
    for (std::size_t at = 0; at < count_; ++at) {
      bytes += dead_[at].bytes;
      if (at != 0 && bytes > kMostDeadBytes) unlinkat(folder.fd(), dead_[at].name.c_str(), 0);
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

  void keep_if_recent(const File& folder, ring::Nanos last_active, const struct stat& status,
                      const char* name) noexcept {
    std::size_t at = count_++;
    for (; at != 0 && dead_[at - 1].last_active < last_active; --at) dead_[at] = dead_[at - 1];
    dead_[at] = {last_active, bytes_held(status), {}};
    dead_[at].name.add(name);
    if (count_ > kMostDeadBuffers) unlinkat(folder.fd(), dead_[--count_].name.c_str(), 0);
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
  if ((others <= kMostDeadBuffers && bytes <= kMostDeadBytes) ||
      nonce % (others / kCrowd + 1) != 0) {
    return has_earlier;
  }
  if (const Scratch<Graveyard> graveyard; graveyard) {
    each_file(folder, [&](const char* name) {
      const std::string_view text = name;
      if (filter::ends_with(text, ring::kBufferSuffix) &&
          text.size() < sizeof(ring::Identity::control)) {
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
