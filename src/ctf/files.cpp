#include "ctf/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "base/error.hpp"
#include "ctf/layout.hpp"

namespace lookback::ctf {
namespace {

void fail_if_refused(const std::filesystem::path& path) {
  const int code = errno;
  if (code == EACCES || code == EPERM || code == EMFILE || code == ENFILE || code == ENOMEM) {
    base::fail("cannot read " + path.string(), code);
  }
}

}  // namespace

AppendFile::AppendFile(std::filesystem::path path) : path_(std::move(path)) {
  open(O_CREAT | O_EXCL);
}

void AppendFile::open(int flags) {
  const int fd = ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | flags, 0600);
  if (fd < 0) {
    const int code = errno;
    base::fail("cannot write " + path_.string(), code);
  }
  fd_ = base::Descriptor(fd);
}

void AppendFile::append(ByteView bytes) {
  if (!fd_) open(0);
  if (!base::write_all(fd_.get(), bytes)) {
    const int code = errno;
    // Other CTF readers refuse a whole trace over half a packet.
    const bool whole = ::ftruncate(fd_.get(), static_cast<off_t>(size_)) == 0;
    throw Error("cannot write " + path_.string() + ": " + base::error_text(code) +
                (whole ? "; what was written before can still be read" : ""));
  }
  size_ += bytes.size();
  if (size_ >= WriteBehind::kLeastSize) {
    if (!behind_) behind_ = std::make_unique<WriteBehind>(path_);
    behind_->note_size(size_);
  }
}

std::optional<std::uint64_t> InputFile::size() const {
  struct stat status {};
  if (::stat(path_.c_str(), &status) != 0) fail_if_refused(path_);
  if (!S_ISREG(status.st_mode)) return std::nullopt;
  return static_cast<std::uint64_t>(status.st_size);
}

bool InputFile::read_at(std::uint64_t offset, std::span<std::byte> into) {
  if (!fd_) {
    const int fd = ::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
      fail_if_refused(path_);
      return false;
    }
    fd_ = base::Descriptor(fd);
  }
  return base::read_all_at(fd_.get(), offset, into);
}

std::optional<std::string> InputFile::read_all() {
  constexpr std::uint64_t kMaxSize = std::uint64_t{1} << 30;  // far above any real sidecar
  const std::optional<std::uint64_t> total = size();
  if (!total || *total > kMaxSize) return std::nullopt;
  std::string text(*total, '\0');
  if (!read_at(0, std::as_writable_bytes(std::span(text)))) return std::nullopt;
  return text;
}

std::optional<std::uint64_t> InputFile::checksum_all() {
  constexpr std::uint64_t kBlockSize = 65536;  // part of the format: each block seeds the next
  const std::optional<std::uint64_t> total = size();
  if (!total) return std::nullopt;
  std::vector<std::byte> block;
  std::uint64_t sum = 0;
  for (std::uint64_t offset = 0; offset < *total; offset += block.size()) {
    block.resize(std::min(kBlockSize, *total - offset));
    if (!read_at(offset, block)) return std::nullopt;
    sum = checksum(block, sum);
  }
  return sum;
}

void make_private_folder(const std::filesystem::path& path) {
  if (::mkdir(path.c_str(), 0700) != 0) {
    const int code = errno;
    base::fail("cannot create the folder " + path.string(), code);
  }
}

}  // namespace lookback::ctf
