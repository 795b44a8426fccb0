#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace lookback::output {

// Throws Error if `path` is one of the sources, or lies in one.
void refuse_to_change_sources(const std::string& path, const std::vector<std::string>& sources);

// A private file that takes its name only when it is whole. A pipe, a device or a link is written
// in place, and "-" is standard output.
class ExportFile {
 public:
  // One that grows is read while it is written, so it is appended to in place.
  enum class Grows : std::uint8_t { no, yes };

  explicit ExportFile(const std::string& name, Grows grows = Grows::no);
  ExportFile(const ExportFile&) = delete;
  ExportFile& operator=(const ExportFile&) = delete;
  ~ExportFile();

  [[nodiscard]] int fd() const { return file_ ? file_.get() : STDOUT_FILENO; }
  void finish();

 private:
  void name_draft();

  std::filesystem::path path_;
  std::string draft_;  // empty if there is none, or it has no name yet
  bool is_unnamed_ = false;
  base::Descriptor file_;
};

}  // namespace lookback::output
