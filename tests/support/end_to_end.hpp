// The fixture of tests that run programs and the `lookback` command, as a user does.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/child.hpp"
#include "support/records.hpp"
#include "support/wait.hpp"

namespace lookback::testing {

class TemporaryFolder {
 public:
  explicit TemporaryFolder(const std::filesystem::path& parent);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

[[nodiscard]] std::string read_file(const std::filesystem::path& path);
void write_file(const std::filesystem::path& path, std::string_view bytes);

// The path of the `lookback` command.
[[nodiscard]] std::string command_path();

// Every child runs in work_folder(), with LOOKBACK_DIR at buffer_folder() unless told otherwise.
class EndToEnd : public ::testing::Test {
 protected:
  [[nodiscard]] const std::filesystem::path& buffer_folder() const { return buffers_.path(); }
  [[nodiscard]] const std::filesystem::path& work_folder() const { return work_.path(); }
  [[nodiscard]] std::vector<std::filesystem::path> buffer_files() const;

  [[nodiscard]] Child start(const Arguments& arguments, Environment environment = {}) const;
  // With no input, to its end.
  Outcome run(const Arguments& arguments, const Environment& environment = {}) const;

  // The same for `lookback ARGUMENTS`.
  [[nodiscard]] Child start_lookback(const Arguments& arguments,
                                     const Environment& environment = {}) const;
  Outcome lookback(const Arguments& arguments, const Environment& environment = {}) const;

  // `lookback print SOURCE --json SELECTION`. Throws unless its status is 0.
  [[nodiscard]] Records print(const std::string& source, const Arguments& selection = {}) const;

 private:
  TemporaryFolder buffers_{"/dev/shm"};
  TemporaryFolder work_{std::filesystem::temp_directory_path()};
};

}  // namespace lookback::testing
