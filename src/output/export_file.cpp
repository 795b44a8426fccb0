#include "output/export_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "base/error.hpp"

namespace lookback::output {
namespace {

constexpr const char* kOwnDescriptors = "/proc/self/fd";

// It goes away with the process, as after Ctrl-C. Not every file system has such files, and it
// takes /proc to name one.
int open_unnamed_file(const std::filesystem::path& folder) {
  if (access(kOwnDescriptors, X_OK) != 0) return -1;
  return open((folder / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

}  // namespace

void refuse_to_change_sources(const std::string& path, const std::vector<std::string>& sources) {
  std::error_code ignored;
  const std::filesystem::path output =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored);
  for (std::filesystem::path at = output; at.has_relative_path(); at = at.parent_path()) {
    for (const std::string& source : sources) {
      if (!std::filesystem::equivalent(source, at, ignored)) continue;
      throw Error(fmt::format("{} would change the source {}: choose another place", path, source));
    }
  }
}

ExportFile::ExportFile(const std::string& name, Grows grows) : path_(name) {
  if (name == "-") return;
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path_, ignored);
  int fd = -1;
  if (grows == Grows::yes || (exists(status) && !is_regular_file(status))) {
    const int start = grows == Grows::yes ? O_APPEND : O_TRUNC;
    fd = open(path_.c_str(), O_WRONLY | O_CREAT | start | O_CLOEXEC | O_NOCTTY, S_IRUSR | S_IWUSR);
  } else if (fd = open_unnamed_file(path_.parent_path()); fd >= 0) {
    is_unnamed_ = true;
  } else {
    draft_ = path_.parent_path() / ".lookback-XXXXXX";
    fd = mkostemp(draft_.data(), O_CLOEXEC);
  }
  if (fd < 0) base::fail("cannot write " + name);
  file_ = base::Descriptor(fd);
}

ExportFile::~ExportFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

// A link can't replace a file, so it takes a name of its own first.
void ExportFile::name_draft() {
  struct stat status {};
  if (fstat(fd(), &status) != 0) base::fail("cannot write " + path_.string());
  const std::string draft = path_.parent_path() / fmt::format(".lookback-{}", status.st_ino);
  const std::string unnamed = fmt::format("{}/{}", kOwnDescriptors, fd());
  if (linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, draft.c_str(), AT_SYMLINK_FOLLOW) != 0) {
    base::fail("cannot write " + path_.string());
  }
  draft_ = draft;
  is_unnamed_ = false;
}

void ExportFile::finish() {
  if (is_unnamed_) name_draft();
  if (!draft_.empty() && std::rename(draft_.c_str(), path_.c_str()) != 0) {
    base::fail("cannot write " + path_.string());
  }
  draft_.clear();
}

}  // namespace lookback::output
