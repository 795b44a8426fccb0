#include "runtime/folder.hpp"

#include "filter/text.hpp"
#include "ring/files.hpp"

namespace lookback::runtime {
namespace {

// The umask may take away what the owner needs.
bool make_folder(const char* path) noexcept {
  if (mkdir(path, 0700) != 0) return false;
  if (struct stat made{}; lstat(path, &made) == 0 && (made.st_mode & 0700) != 0700)
    chmod(path, 0700);
  return true;
}

void make_folders(std::string_view path) noexcept {
  const Scratch<Path> prefix;
  for (std::size_t at = 0; prefix && at < path.size(); ++at) {
    prefix->add(path[at]);
    if (at + 1 == path.size() || path[at + 1] == '/') make_folder(prefix->c_str());
  }
}

}  // namespace

File open_own_folder(const Path& path) noexcept {
  constexpr int kFlags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;
  File folder(AT_FDCWD, path.c_str(), kFlags);
  if (!folder && errno == ENOENT) {
    if (!make_folder(path.c_str()) && errno == ENOENT &&
        !filter::starts_with(path.view(), ring::kDefaultFolderPrefix)) {
      make_folders(path.view());
    }
    const int cause = errno;
    folder = File(AT_FDCWD, path.c_str(), kFlags);
    if (!folder) errno = cause;
  }
  struct stat status {};
  if (folder && (fstat(folder.fd(), &status) != 0 || status.st_uid != geteuid())) {
    errno = EPERM;
    return {};
  }
  return folder;
}

}  // namespace lookback::runtime
