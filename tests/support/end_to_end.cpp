#include "support/end_to_end.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace lookback::testing {

TemporaryFolder::TemporaryFolder(const std::filesystem::path& parent) {
  std::string name = parent / "lookback-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::filesystem::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("can't read " + path.string());
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void write_file(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) throw std::runtime_error("can't write " + path.string());
}

std::string command_path() { return LOOKBACK_COMMAND_PATH; }

std::vector<std::filesystem::path> EndToEnd::buffer_files() const {
  std::vector<std::filesystem::path> files;
  for (const auto& entry : std::filesystem::directory_iterator(buffer_folder())) {
    if (entry.path().extension() == ".buf") files.push_back(entry.path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

Child EndToEnd::start(const Arguments& arguments, Environment environment) const {
  environment.emplace("LOOKBACK_DIR", buffer_folder());
  return Child(arguments, environment, work_folder());
}

Outcome EndToEnd::run(const Arguments& arguments, const Environment& environment) const {
  return start(arguments, environment).finish();
}

Child EndToEnd::start_lookback(const Arguments& arguments, const Environment& environment) const {
  return start(join({command_path()}, arguments), environment);
}

Outcome EndToEnd::lookback(const Arguments& arguments, const Environment& environment) const {
  return start_lookback(arguments, environment).finish();
}

Records EndToEnd::print(const std::string& source, const Arguments& selection) const {
  const Outcome printed = lookback(join({"print", source, "--json"}, selection));
  if (printed.status != 0) {
    throw std::runtime_error("print " + source + " gave status " + std::to_string(printed.status) +
                             ": " + printed.err);
  }
  return parse_records(printed.out);
}

}  // namespace lookback::testing
