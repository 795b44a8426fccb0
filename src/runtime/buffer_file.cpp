#include "runtime/buffer_file.hpp"

#include <array>

#include "ring/catalog.hpp"
#include "ring/files.hpp"
#include "ring/geometry.hpp"
#include "runtime/folder.hpp"
#include "runtime/identity.hpp"
#include "runtime/reaper.hpp"
#include "runtime/warning.hpp"

namespace lookback::runtime {
namespace {

constexpr std::uint64_t kSwitchesSize = ring::kDirectoryOffset - ring::kSwitchesOffset;
constexpr std::uint64_t kFrontSize = ring::kCatalogOffset + ring::CatalogWindows::kFirstSize;

// The same channels, none of them larger than a given size.
class SmallerShapes {
 public:
  SmallerShapes(std::span<const ring::ChannelShape> shapes, std::uint64_t most) noexcept
      : count_(shapes.size()) {
    std::copy(shapes.begin(), shapes.end(), shapes_.begin());
    for (ring::ChannelShape& shape : shapes_) {
      shape.size = std::min(shape.size != 0 ? shape.size : ring::kDefaultSize, most);
    }
  }

  [[nodiscard]] std::span<const ring::ChannelShape> get() const noexcept {
    return {shapes_.data(), count_};
  }

 private:
  std::array<ring::ChannelShape, ring::kMaxChannels> shapes_{};
  std::size_t count_;
};

// What a channel gets when there is too little address space or lockable memory for its own size.
constexpr std::uint64_t kLastResort = 256 * ring::kKiB;

// A child doesn't get the mapping.
std::byte* map_shared(const File& file, std::uint64_t offset, std::uint64_t size) noexcept {
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd(),
                           static_cast<off_t>(offset));
  if (start == MAP_FAILED) return nullptr;
  madvise(start, size, MADV_DONTFORK);
  return static_cast<std::byte*>(start);
}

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
  if (configuration.in_memory || !create_lockable_file(shapes, identity)) {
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
  (void)File(AT_FDCWD, "/proc/self/cmdline", O_RDONLY)
      .read({reinterpret_cast<char*>(&header()) + ring::kCommandOffset, ring::kCommandSize});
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
  if (mapped->magic != ring::Control::kControlMagic || mapped->version != ring::kFirstVersion ||
      !is_held(*mapped)) {
    munmap(start, sizeof(ring::Control));
    return;
  }
  control_ = mapped;
  const std::size_t slash = control.view().rfind('/');
  folder_.add(filter::slice(control.view(), 0, slash));
  control_name_.add(filter::slice(control.view(), slash + 1, control.view().size()));
}

// After mlockall(MCL_FUTURE), a mapping beyond RLIMIT_MEMLOCK fails with EAGAIN.
bool BufferFile::create_lockable_file(std::span<const ring::ChannelShape> shapes,
                                      const ring::Identity& identity) noexcept {
  if (create_file(shapes, identity)) return true;
  was_cut_to_lock_ =
      errno == EAGAIN && create_file(SmallerShapes(shapes, kLastResort).get(), identity);
  return was_cut_to_lock_;
}

bool BufferFile::create_file(std::span<const ring::ChannelShape> shapes,
                             const ring::Identity& identity) noexcept {
  const File folder = open_own_folder(folder_);
  if (!folder) return false;
  name_.add_number(identity.pid).add('-').add_number(identity.process, 16, 16).add('-');
  name_.add_number(identity.nonce, 16, 16).add(ring::kBufferSuffix);
  const File file(folder.fd(), name_.c_str(), O_RDWR | O_CREAT | O_EXCL);
  if (file && map_file(folder, file, shapes)) {
    if (ring::format(header(), rings_, shapes)) return true;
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
bool BufferFile::map_file(const File& folder, const File& file,
                          std::span<const ring::ChannelShape> shapes) noexcept {
  const std::uint64_t file_size = ring::file_size(shapes);
  // The umask may have taken away what the owner needs.
  fchmod(file.fd(), 0600);
  const File lock(folder.fd(), name_.c_str(), O_RDWR | O_NOFOLLOW);
  if (!lock || !ring::try_lock(lock.fd(), ring::Lock::alive) || !file.resize(file_size))
    return false;
  void* const page = mmap(nullptr, 1, PROT_NONE, MAP_SHARED, lock.fd(), 0);
  if (page == MAP_FAILED) return false;
  extra_page_ = page;
  madvise(page, 1, MADV_DONTFORK);
  madvise(page, 1, MADV_DONTDUMP);

  size_ = kFrontSize;
  rings_size_ = ring::rings_size(shapes);
  base_ = map_shared(file, 0, size_);
  rings_ = base_ != nullptr ? map_shared(file, ring::kChannelsOffset, rings_size_) : nullptr;
  if (rings_ == nullptr) return false;
  madvise(base_ + ring::kSwitchesOffset, kSwitchesSize, MADV_DOFORK);
  if (madvise(base_, ring::kRulesOffset, ring::kPopulateWrite) == 0) return true;
  // A kernel that can't back a range on demand has to allocate the whole file now.
  if (errno == EINVAL || errno == ENOSYS || errno == EPERM) {
    return syscall(SYS_fallocate, file.fd(), 0, 0, file_size) == 0;
  }
  errno = ENOSPC;
  return false;
}

bool BufferFile::create_in_memory(std::span<const ring::ChannelShape> shapes) noexcept {
  for (const std::uint64_t most : {ring::kMaxSize, ring::kDefaultSize, kLastResort}) {
    const SmallerShapes smaller(shapes, most);
    size_ = ring::file_size(smaller.get());
    // A page with other flags in front keeps the header at the start of a segment in a core file.
    auto* const start = map_private(ring::page_size() + size_);
    if (start == nullptr) {
      was_cut_to_lock_ = errno == EAGAIN;
      continue;
    }
    extra_page_ = start;
    base_ = start + ring::page_size();
    madvise(base_, size_, MADV_WIPEONFORK);
    madvise(base_, size_, MADV_NOHUGEPAGE);
    if (ring::format(header(), base_ + ring::kChannelsOffset, smaller.get())) return true;
    unmap();
  }
  return false;
}

std::byte* BufferFile::map(void* self, std::uint64_t offset, std::uint64_t size) noexcept {
  const BufferFile& buffer = *static_cast<BufferFile*>(self);
  const std::uint64_t end = offset + size;
  if (end <= buffer.size_) return buffer.base_ + offset;
  if (buffer.rings_ == nullptr || end > buffer.header().size.load()) return nullptr;
  if (offset >= ring::kChannelsOffset && end <= ring::kChannelsOffset + buffer.rings_size_) {
    return buffer.rings_ + (offset - ring::kChannelsOffset);
  }
  return buffer.map_again(offset, size);
}

// With an old size of 0, mremap makes another mapping of the file from a page that is mapped. That
// needs no descriptor, and no right to open the file. Valgrind and qemu-user refuse it.
std::byte* BufferFile::map_again(std::uint64_t offset, std::uint64_t size) const noexcept {
  const ring::KeepErrno keep;
  const std::uint64_t wanted = offset / ring::kLargestPage * ring::kLargestPage;
  const bool is_in_front = offset < ring::kChannelsOffset;
  const std::uint64_t from = std::min(
      wanted, (is_in_front ? size_ : ring::kChannelsOffset + rings_size_) - ring::kLargestPage);
  std::byte* const page = is_in_front ? base_ + from : rings_ + (from - ring::kChannelsOffset);
  const long start = syscall(SYS_mremap, page, 0, offset + size - from, MREMAP_MAYMOVE);
  if (start != -1) {
    if (wanted != from) syscall(SYS_munmap, start, wanted - from);
    return reinterpret_cast<std::byte*>(start) + (offset - from);
  }
  if (errno == EAGAIN) return nullptr;

  const File folder(AT_FDCWD, folder_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
  const File file(folder.fd(), name_.c_str(), O_RDWR | O_NOFOLLOW);
  std::byte* const opened = file ? map_shared(file, wanted, offset + size - wanted) : nullptr;
  return opened != nullptr ? opened + (offset - wanted) : nullptr;
}

void BufferFile::unmap() noexcept {
  if (base_ != nullptr) munmap(std::exchange(base_, nullptr), size_);
  if (rings_ != nullptr) munmap(std::exchange(rings_, nullptr), rings_size_);
  if (extra_page_ != nullptr) munmap(std::exchange(extra_page_, nullptr), 1);
}

void BufferFile::discard() noexcept {
  remove();
  unmap();
  if (control_ != nullptr) munmap(control_, sizeof(ring::Control));
}

void BufferFile::give_up() noexcept {
  has_earlier_buffers_ = false;
  remove();
  if (!name_.empty()) munmap(std::exchange(extra_page_, nullptr), 1);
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
  if (was_cut_to_lock_) {
    warn("mlockall", "RLIMIT_MEMLOCK",
         base_ != nullptr
             ? "is too low for the buffer, so it is smaller: raise 'ulimit -l' or set LOOKBACK_SIZE"
             : "is too low for any buffer, so nothing is recorded: raise 'ulimit -l'");
  }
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
