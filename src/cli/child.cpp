#include "cli/child.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "cli/signals.hpp"
#include "os/error.hpp"
#include "os/program.hpp"

namespace lookback::cli {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

std::vector<std::string> environment_with(std::vector<std::string> variables) {
  const auto added = static_cast<std::ptrdiff_t>(variables.size());
  for (char** inherited = environ; *inherited != nullptr; ++inherited) {
    const std::string_view name(*inherited, std::strcspn(*inherited, "=") + 1);
    if (std::none_of(variables.begin(), variables.begin() + added,
                     [&](const std::string& ours) { return ours.starts_with(name); })) {
      variables.emplace_back(*inherited);
    }
  }
  return variables;
}

int shell_status(int waited) {
  return WIFSIGNALED(waited) ? 128 + WTERMSIG(waited) : WEXITSTATUS(waited);
}

}  // namespace

LaunchError::LaunchError(const std::string& program, int error)
    : Error(fmt::format("can't run '{}': {}", program,
                        error == ENOENT ? "no such program" : os::error_text(error))),
      status_(error == ENOENT ? kNotFound : kCannotRun) {}

std::string find_program(const std::string& name) {
  const os::FoundProgram found = os::find_program(name);
  if (found.error != 0) throw LaunchError(name, found.error);
  return found.path;
}

std::vector<std::string> split_words(std::string_view line) {
  // A path with spaces in it needs no quotes.
  if (line.find('/') != std::string_view::npos && os::why_not_runnable(std::string(line)) == 0)
    return {std::string(line)};
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = '\0';
  for (const char c : line) {
    const bool is_gap = quote == '\0' && (c == ' ' || c == '\t');
    if (!is_gap && !is_in_word) words.emplace_back();
    is_in_word = !is_gap;
    if (c == quote) {
      quote = '\0';
    } else if (quote == '\0' && (c == '"' || c == '\'')) {
      quote = c;
    } else if (!is_gap) {
      words.back() += c;
    }
  }
  if (quote != '\0' || words.empty())
    throw UsageError(fmt::format("the command '{}' is empty or has an unclosed quote", line));
  return words;
}

Child::Child(const std::vector<std::string>& words, const std::vector<std::string>& variables,
             bool is_traced)
    : program_(words.front()), path_(find_program(program_)) {
  const std::vector<std::string> environment = environment_with(variables);
  const std::vector<char*> word_pointers = os::pointers_to(words);
  const std::vector<char*> environment_pointers = os::pointers_to(environment);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    os::fail("can't start " + program_);
  gate_ = os::Descriptor(ends[0]);
  os::Descriptor childs_end(ends[1]);
  pid_ = fork();
  if (pid_ < 0) os::fail("can't start " + program_);
  char go = 0;
  if (pid_ != 0) {
    childs_end = {};
    while (is_traced && read(ends[0], &go, 1) < 0 && errno == EINTR) {
    }
    return;
  }

  close(ends[0]);
  restore_signals();
  if (is_traced) {
    prctl(PR_SET_PTRACER, getppid());
    ::send(ends[1], &go, 1, MSG_NOSIGNAL);
  }
  if (read(ends[1], &go, 1) == 1) {
    // Unlike execve, this runs a script that has no #! line.
    execvpe(path_.c_str(), word_pointers.data(), environment_pointers.data());
    const int error = errno;
    ::send(ends[1], &error, sizeof error, MSG_NOSIGNAL);
  }
  _exit(kCannotRun);
}

Child::~Child() {
  if (!gate_) return;
  gate_ = {};
  status(true);
}

void Child::release() {
  const os::Descriptor gate = std::move(gate_);
  int error = 0;
  if (::send(gate.get(), "", 1, MSG_NOSIGNAL) == 1 &&
      read(gate.get(), &error, sizeof error) == sizeof error) {
    status(true);
    throw LaunchError(program_, error);
  }
}

std::optional<int> Child::status(bool waits) {
  if (int waited = 0; !status_ && waitpid(pid_, &waited, waits ? 0 : WNOHANG) == pid_)
    status_ = shell_status(waited);
  return status_;
}

bool Child::reap_all() {
  int waited = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &waited, WNOHANG)) > 0) {
    if (ended == pid_ && !status_) status_ = shell_status(waited);
  }
  return ended == 0;
}

void Child::send(int signal) const {
  if (!status_) kill(pid_, signal);
}

}  // namespace lookback::cli
