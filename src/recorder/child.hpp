// Runs another program, never through a shell.
#pragma once

#include <sys/types.h>
#include <sys/wait.h>

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lookback/record.hpp>

#include "base/descriptor.hpp"

namespace lookback::recorder {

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

// Replaces this process with the program. See Child for `variables`. Throws LaunchError.
[[noreturn]] void become(const std::vector<std::string>& words,
                         const std::vector<std::string>& variables);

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

  // The signals that ended those that were reaped, by pid.
  [[nodiscard]] const std::map<int, int>& signals() const { return signals_; }

  void send(int signal) const;

  // For root: the descendants that were seen to run as another user, by pid. One is seen if this
  // process reaps it, or if it is there for a look, of which there are at most ten a second.
  void look_for_other_users();
  [[nodiscard]] const std::map<int, uid_t>& other_users() const { return other_users_; }

 private:
  int reap(idtype_t which, int options);
  void note_user(int pid, uid_t user);

  std::string program_;
  std::string path_;
  pid_t pid_ = -1;
  base::Descriptor gate_;
  std::optional<int> status_;
  std::map<int, int> signals_;
  std::map<int, uid_t> other_users_;
  std::chrono::steady_clock::time_point looked_at_ = std::chrono::steady_clock::now();
};

}  // namespace lookback::recorder
