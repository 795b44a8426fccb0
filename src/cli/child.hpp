// Runs another program, never through a shell.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

#include "os/descriptor.hpp"

namespace lookback::cli {

// A program that can't be found (status 127) or can't be run (126).
class LaunchError : public Error {
 public:
  LaunchError(const std::string& program, int error);
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

// Its path, by PATH if the name has no slash. Throws LaunchError.
std::string find_program(const std::string& name);

// Splits at spaces that are outside quotes. Nothing is expanded. Throws UsageError.
std::vector<std::string> split_words(std::string_view line);

class Child {
 public:
  // Forks, and holds the child before its exec. `variables` are "NAME=VALUE", added to ours.
  // One that `is_traced` allows ptrace from this process's other children, where Yama would not.
  Child(const std::vector<std::string>& words, const std::vector<std::string>& variables,
        bool is_traced = false);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  // A child that was never released ends without running the program. Any other is left to run.
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  // Returns once the program has started. Throws LaunchError.
  void release();

  // Once it has ended: its exit status, or 128 + its signal.
  std::optional<int> status(bool waits);

  // Reaps every child that has ended, adopted ones too. Returns whether any is left.
  bool reap_all();

  void send(int signal) const;

 private:
  std::string program_;
  std::string path_;
  pid_t pid_ = -1;
  os::Descriptor gate_;
  std::optional<int> status_;
};

}  // namespace lookback::cli
