#include "buffer/control_file.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include "base/error.hpp"
#include "buffer/finder.hpp"
#include "ring/files.hpp"

namespace lookback::buffer {
namespace {

namespace fs = std::filesystem;

// Under the same conditions as the recording library, which would refuse it otherwise.
void make_own_folder(const fs::path& folder) {
  const std::string what = "can't use the buffer folder " + folder.string();
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) {
    throw Error(fmt::format("{}: {}. Set LOOKBACK_DIR to another", what, base::error_text(errno)));
  }
  struct stat status {};
  if (lstat(folder.c_str(), &status) != 0) base::fail(what);
  if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid()) {
    throw Error(fmt::format("{}: it {}. Set LOOKBACK_DIR to another", what,
                            S_ISLNK(status.st_mode)   ? "is a symbolic link"
                            : S_ISDIR(status.st_mode) ? "belongs to another user"
                                                      : "is not a folder"));
  }
}

base::Descriptor open_live_parent(const Buffer& buffer, int access) {
  const std::string_view name = ring::text_in(buffer.identity().control);
  if (!name.ends_with(ring::kControlSuffix) || name.find('/') != std::string_view::npos) return {};
  base::Descriptor file(open((buffer.path().parent_path() / name).c_str(),
                             access | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
  std::uint64_t magic = 0;
  const bool is_live = file && pread(file.get(), &magic, sizeof magic, 0) == sizeof magic &&
                       magic == ring::Control::kControlMagic &&
                       ring::is_locked(file.get(), ring::Lock::alive);
  return is_live ? std::move(file) : base::Descriptor();
}

}  // namespace

ControlFile::ControlFile(ring::Mode mode, ring::Bytes rules, fs::path path)
    : path_(std::move(path)) {
  if (rules.size() > sizeof(ring::Control::rules))
    throw UsageError("the globs, filter and contexts take more than 12 KiB");
  const fs::path folder = buffer_folder();
  make_own_folder(folder);
  if (path_.empty()) {
    path_ = folder / fmt::format("record-{}-{:x}{}", getpid(), ring::read_clock().count(),
                                 ring::kControlSuffix);
  }
  // It gets its name once it is locked, since programs remove those that aren't.
  const fs::path unnamed = path_.string() + ".new";
  file_ = base::Descriptor(open(unnamed.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  int error = !file_ ? errno : posix_fallocate(file_.get(), 0, sizeof(ring::Control));
  base::Mapping mapping;
  if (error == 0) {
    mapping = base::Mapping(sizeof(ring::Control), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get());
    if (!mapping || !ring::try_lock(file_.get(), ring::Lock::alive) ||
        rename(unnamed.c_str(), path_.c_str()) != 0)
      error = errno;
  }
  if (error != 0) {
    unlink(unnamed.c_str());
    throw Error(fmt::format("can't write in the buffer folder {}: {}. Set LOOKBACK_DIR to another",
                            folder.string(), base::error_text(error)));
  }
  mapping_.emplace(std::move(mapping), faulted_);
  ring::Control& control = shared();
  control.magic = ring::Control::kControlMagic;
  control.version = ring::kFirstVersion;
  control.pid = static_cast<std::uint32_t>(getpid());
  control.rules_size = static_cast<std::uint32_t>(rules.size());
  std::ranges::copy(rules, control.rules);
  hold_.emplace(control.link, mode);
}

ControlFile::~ControlFile() { unlink(path_.c_str()); }

bool ControlFile::is_parent_of(const Buffer& buffer) const {
  return ring::text_in(buffer.identity().control) == path_.filename().native();
}

std::optional<ControlFile::Parent> ControlFile::parent_of(const Buffer& buffer) {
  const base::Descriptor file = open_live_parent(buffer, O_RDONLY);
  const auto control = std::make_unique<ring::Control>();
  if (!file || pread(file.get(), control.get(), sizeof *control, 0) != sizeof *control)
    return std::nullopt;
  return Parent{control->pid, control->link.mode.load()};
}

base::Mapping ControlFile::map_parent_of(const Buffer& buffer) {
  const base::Descriptor file = open_live_parent(buffer, O_RDWR);
  return file ? base::Mapping(sizeof(ring::Control), PROT_READ | PROT_WRITE, MAP_SHARED, file.get())
              : base::Mapping();
}

}  // namespace lookback::buffer
