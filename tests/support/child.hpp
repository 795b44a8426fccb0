// Child processes for tests. Whatever goes wrong here throws, which fails the test.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.hpp"

namespace lookback::testing {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

[[nodiscard]] Arguments join(Arguments first, const Arguments& second);
[[nodiscard]] std::vector<std::string> lines_of(std::string_view text);

struct Outcome {
  int status = 0;  // as a shell gives it: the exit status, or 128 + the signal
  int signal = 0;  // the one that ended it, if any
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

// Its output goes to files in memory, so it never blocks on a test that isn't reading. It leads a
// process group of its own, which is killed unless the child was waited for.
class Child {
 public:
  // `environment` is added to this process's own, less every LOOKBACK variable.
  explicit Child(const Arguments& arguments, const Environment& environment = {},
                 const std::filesystem::path& folder = ".");
  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string pid_text() const { return std::to_string(pid_); }

  // Waits for the next line of standard output, and gives it without its newline.
  std::string read_line();
  // The same, but nothing if the child ends first.
  std::optional<std::string> try_read_line();
  void write_line(std::string_view line);
  void close_input();

  // All that it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

  void signal(int number);
  // Sends SIGSTOP and waits until every thread has stopped.
  void stop();
  [[nodiscard]] bool has_ended();

  Outcome wait();
  // Closes its input, then waits.
  Outcome finish();
  // Sends SIGKILL, then waits.
  Outcome kill();

 private:
  pid_t pid_ = 0;
  std::optional<int> wait_status_;
  base::Descriptor input_;
  base::Descriptor out_;
  base::Descriptor err_;
  std::size_t out_taken_ = 0;
  std::string unread_;
  std::size_t line_start_ = 0;  // in unread_
};

}  // namespace lookback::testing
