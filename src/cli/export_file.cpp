#include "cli/export_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "os/error.hpp"

namespace lookback::cli {

void refuse_to_change_sources(const std::string& path, const std::vector<std::string>& sources) {
  std::error_code ignored;
  const std::filesystem::path output =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path), ignored);
  for (const std::string& source : sources) {
    if (std::filesystem::equivalent(source, output, ignored) ||
        std::filesystem::equivalent(source, output.parent_path(), ignored)) {
      throw Error(fmt::format("{} would change the source {}: choose another place", path, source));
    }
  }
}

ExportFile::ExportFile(const std::string& name) : path_(name) {
  if (name == "-") return;
  std::error_code ignored;
  const std::filesystem::file_status status = std::filesystem::symlink_status(path_, ignored);
  int fd = -1;
  if (exists(status) && !is_regular_file(status)) {
    fd =
        open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, S_IRUSR | S_IWUSR);
  } else {
    draft_ = path_.parent_path() / ".lookback-XXXXXX";
    fd = mkostemp(draft_.data(), O_CLOEXEC);
  }
  if (fd < 0) os::fail("cannot write " + name);
  file_ = os::Descriptor(fd);
}

ExportFile::~ExportFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void ExportFile::finish() {
  if (!draft_.empty() && std::rename(draft_.c_str(), path_.c_str()) != 0) {
    os::fail("cannot write " + path_.string());
  }
  draft_.clear();
}

}  // namespace lookback::cli
