#include "runtime/buffer_file.hpp"

#include <array>

#include "ring/files.hpp"
#include "ring/geometry.hpp"
#include "runtime/folder.hpp"
#include "runtime/identity.hpp"
#include "runtime/reaper.hpp"
#include "runtime/warning.hpp"

namespace lookback::runtime {
namespace {

constexpr std::uint64_t kSwitchesSize = ring::kDirectoryOffset - ring::kSwitchesOffset;

// That of this process or of an ancestor. A child that has lost the right to open the file can
// still say here that it isn't being recorded.
std::atomic<ring::Control*> latest_control;

bool is_held(const ring::Control& control) noexcept {
  return (control.link.holder.load() & FUTEX_TID_MASK) != 0;
}

void count_failure(ring::Control& control, int error) noexcept {
  control.last_error.store(static_cast<std::uint32_t>(error));
  control.failures.fetch_add(1);
}

std::string_view explain(int error) noexcept {
  switch (error) {
    case EPERM:
      return "belongs to another user; recording into this process's memory";
    case ELOOP:
    case ENOTDIR:
      return "is a symbolic link or no folder; recording into this process's memory";
    case ENOSPC:
    case EFAULT:
      return "is full; recording into this process's memory";
    case EMFILE:
    case ENFILE:
      return "can't be opened with no free descriptor; recording into this process's memory";
    case EFBIG:
      return "can't hold the buffer under RLIMIT_FSIZE; recording into this process's memory";
    case ENOMEM:
      return "holds no buffer, since there is too little address space for one of that size";
    default:
      return "can't be written; recording into this process's memory";
  }
}

}  // namespace

bool BufferFile::create(const Configuration& configuration) noexcept {
  ring::Identity identity{};
  identify(identity);
  if (!configuration.in_memory && !configuration.control.empty())
    join_recorder(configuration.control);
  if (control_ == nullptr) {
    folder_.cut_to(0);
    folder_.add(configuration.folder.view());
    if (folder_.empty()) folder_.add(ring::kDefaultFolderPrefix).add_number(geteuid());
  }

  const auto shapes = configuration.channels.shapes();
  if (configuration.in_memory || !create_file(shapes, identity)) {
    error_ = configuration.in_memory ? 0 : errno;
    if (!create_in_memory(shapes)) {
      error_ = ENOMEM;
      return false;
    }
  }
  identity.address = reinterpret_cast<std::uintptr_t>(base_);
  identity.keep = configuration.keep;
  identity.channel_count = header().identity.channel_count;
  ring::set_text(identity.control, control_name_.view());
  header().identity = identity;
  return true;
}

// The buffer goes where the recorder looks: beside its control file.
void BufferFile::join_recorder(const Path& control) noexcept {
  const File file(AT_FDCWD, control.c_str(), O_RDWR | O_NOFOLLOW);
  control_error_ = file ? 0 : errno;
  struct stat status {};
  if (!file || fstat(file.fd(), &status) != 0 ||
      static_cast<std::size_t>(status.st_size) < sizeof(ring::Control)) {
    return;
  }
  void* const start =
      mmap(nullptr, sizeof(ring::Control), PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0);
  if (start == MAP_FAILED) return;
  auto* const mapped = static_cast<ring::Control*>(start);
  if (mapped->magic != ring::Control::kControlMagic || mapped->version != ring::kVersion ||
      !is_held(*mapped)) {
    munmap(start, sizeof(ring::Control));
    return;
  }
  control_ = mapped;
  const std::size_t slash = control.view().rfind('/');
  folder_.add(filter::slice(control.view(), 0, slash));
  control_name_.add(filter::slice(control.view(), slash + 1, control.view().size()));
}

bool BufferFile::create_file(std::span<const ring::ChannelShape> shapes,
                             const ring::Identity& identity) noexcept {
  const File folder = open_own_folder(folder_);
  if (!folder) return false;
  name_.add_number(identity.pid).add('-').add_number(identity.process, 16, 16).add('-');
  name_.add_number(identity.nonce, 16, 16).add(ring::kBufferSuffix);
  const File file(folder.fd(), name_.c_str(), O_RDWR | O_CREAT | O_EXCL);
  size_ = ring::file_size(shapes);
  if (file && map_file(folder, file)) {
    if (ring::format(base_, shapes)) return true;
    errno = ENOSPC;
  }
  const ring::KeepErrno cause;
  if (file) unlinkat(folder.fd(), name_.c_str(), 0);
  unmap();
  name_.cut_to(0);
  return false;
}

// The lock is held by a mapping of its own, which a child doesn't get. A child does keep the
// switches, which its call sites read before it knows that it is a child.
bool BufferFile::map_file(const File& folder, const File& file) noexcept {
  // The umask may have taken away what the owner needs.
  fchmod(file.fd(), 0600);
  const File lock(folder.fd(), name_.c_str(), O_RDWR | O_NOFOLLOW);
  if (!lock || !ring::try_lock(lock.fd(), ring::Lock::alive) || !file.resize(size_)) return false;
  void* const page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, lock.fd(), 0);
  if (page == MAP_FAILED) return false;
  extra_page_ = page;
  madvise(page, 1, MADV_DONTFORK);
  madvise(page, 1, MADV_DONTDUMP);

  void* const start = mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(), 0);
  if (start == MAP_FAILED) return false;
  base_ = static_cast<std::byte*>(start);
  madvise(base_, size_, MADV_DONTFORK);
  madvise(base_ + ring::kSwitchesOffset, kSwitchesSize, MADV_DOFORK);
  const bool can_back_later = madvise(base_, 0, ring::kPopulateWrite) == 0;
  return can_back_later || syscall(SYS_fallocate, file.fd(), 0, 0, size_) == 0;
}

bool BufferFile::create_in_memory(std::span<const ring::ChannelShape> shapes) noexcept {
  std::array<ring::ChannelShape, ring::kMaxChannels> smaller{};
  std::copy(shapes.begin(), shapes.end(), smaller.begin());
  for (const std::uint64_t most : {ring::kMaxSize, ring::kDefaultSize, 256 * ring::kKiB}) {
    for (ring::ChannelShape& shape : smaller) {
      shape.size = std::min(shape.size != 0 ? shape.size : ring::kDefaultSize, most);
    }
    size_ = ring::file_size({smaller.data(), shapes.size()});
    // A page with other flags in front keeps the header at the start of a segment in a core file.
    auto* const start = map_private(ring::page_size() + size_);
    if (start == nullptr) continue;
    extra_page_ = start;
    base_ = start + ring::page_size();
    madvise(base_, size_, MADV_WIPEONFORK);
    madvise(base_, size_, MADV_NOHUGEPAGE);
    if (ring::format(base_, {smaller.data(), shapes.size()})) return true;
    unmap();
  }
  return false;
}

// With an old size of 0, mremap makes a second, longer mapping of the file without a descriptor.
std::byte* BufferFile::map(void* self, std::uint64_t size) noexcept {
  const BufferFile& buffer = *static_cast<BufferFile*>(self);
  if (size <= buffer.size_) return buffer.base_;
  if (size > buffer.header().size.load()) return nullptr;
  const ring::KeepErrno keep;
  const long start = syscall(SYS_mremap, buffer.base_, 0, size, MREMAP_MAYMOVE);
  return start != -1 ? reinterpret_cast<std::byte*>(start) : nullptr;
}

void BufferFile::unmap() noexcept {
  if (base_ != nullptr) munmap(std::exchange(base_, nullptr), size_);
  if (extra_page_ != nullptr) munmap(std::exchange(extra_page_, nullptr), 1);
}

void BufferFile::discard() noexcept {
  remove();
  unmap();
  if (control_ != nullptr) munmap(control_, sizeof(ring::Control));
}

void BufferFile::tidy_folder() noexcept {
  // Under `record` the folder is crowded with buffers that wait to be drained.
  if (name_.empty() || control_ != nullptr) return;
  if (const File folder = open_own_folder(folder_)) {
    has_earlier_buffers_ = reap(folder, name_.view(), header().identity.nonce);
  }
}

void BufferFile::leave_control_to_children() const noexcept {
  if (control_ != nullptr) latest_control.store(control_);
}

void BufferFile::report_failure(const Configuration& configuration) const noexcept {
  if (ring::Control* const inherited = latest_control.load();
      inherited != nullptr && control_error_ != 0) {
    count_failure(*inherited, control_error_);
  } else if (error_ != 0 && control_ != nullptr) {
    count_failure(*control_, error_);
  } else if (error_ != 0 && !configuration.folder.empty()) {
    warn("buffer folder", folder_.view(), explain(error_));
  }
}

void BufferFile::remove() const noexcept {
  if (name_.empty()) return;
  const File folder(AT_FDCWD, folder_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  if (!folder) return;
  unlinkat(folder.fd(), name_.c_str(), 0);
  if (has_earlier_buffers_) remove_earlier_buffers(folder, name_.view());
}

}  // namespace lookback::runtime
