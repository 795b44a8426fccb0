#include "recorder/child.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <fstream>
#include <set>

#include "base/error.hpp"
#include "base/program.hpp"
#include "recorder/signals.hpp"
#include "sources/perf/system.hpp"

namespace lookback::recorder {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// One's reap_all() may reap another's process. Only the main thread has any.
std::set<Child*>& all_children() {
  static std::set<Child*> children;
  return children;
}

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

}  // namespace

LaunchError::LaunchError(const std::string& program, int error)
    : Error(fmt::format("can't run '{}': {}", program,
                        error == ENOENT ? "no such program" : base::error_text(error))),
      status_(error == ENOENT ? kNotFound : kCannotRun) {}

std::string find_program(const std::string& name) {
  const base::FoundProgram found = base::find_program(name);
  if (found.error != 0) throw LaunchError(name, found.error);
  return found.path;
}

std::vector<std::string> split_words(std::string_view line) {
  // A path with spaces in it needs no quotes.
  if (line.find('/') != std::string_view::npos && base::why_not_runnable(std::string(line)) == 0)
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

void become(const std::vector<std::string>& words, const std::vector<std::string>& variables) {
  const std::string path = find_program(words.front());
  const std::vector<std::string> environment = environment_with(variables);
  restore_signals();
  execvpe(path.c_str(), base::pointers_to(words).data(), base::pointers_to(environment).data());
  throw LaunchError(words.front(), errno);
}

Child::Child(const std::vector<std::string>& words, const std::vector<std::string>& variables,
             bool is_traced)
    : program_(words.front()), path_(find_program(program_)) {
  const std::vector<std::string> environment = environment_with(variables);
  const std::vector<char*> word_pointers = base::pointers_to(words);
  const std::vector<char*> environment_pointers = base::pointers_to(environment);
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    base::fail("can't start " + program_);
  gate_ = base::Descriptor(ends[0]);
  base::Descriptor childs_end(ends[1]);
  pid_ = fork();
  if (pid_ < 0) base::fail("can't start " + program_);
  char go = 0;
  if (pid_ != 0) {
    all_children().insert(this);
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
  if (gate_) {
    gate_ = {};
    status(true);
  }
  all_children().erase(this);
}

void Child::release() {
  const base::Descriptor gate = std::move(gate_);
  int error = 0;
  if (::send(gate.get(), "", 1, MSG_NOSIGNAL) == 1 &&
      read(gate.get(), &error, sizeof error) == sizeof error) {
    status(true);
    throw LaunchError(program_, error);
  }
}

// Returns 1 if it has reaped one, 0 if none has ended, and -1 if there is none.
int Child::reap(idtype_t which, int options) {
  siginfo_t ended{};
  if (waitid(which, static_cast<id_t>(pid_), &ended, WEXITED | options) != 0) return -1;
  if (ended.si_pid == 0) return 0;
  note_user(ended.si_pid, ended.si_uid);
  if (ended.si_code != CLD_EXITED) signals_[ended.si_pid] = ended.si_status;
  for (Child* const child : all_children()) {
    if (ended.si_pid == child->pid_ && !child->status_)
      child->status_ = ended.si_status + (ended.si_code == CLD_EXITED ? 0 : 128);
  }
  return 1;
}

std::optional<int> Child::status(bool waits) {
  if (!status_) reap(P_PID, waits ? 0 : WNOHANG);
  return status_;
}

bool Child::reap_all() {
  int result = 0;
  while ((result = reap(P_ALL, WNOHANG)) > 0) {
  }
  return result == 0;
}

void Child::note_user(int pid, uid_t user) {
  // A few are enough to tell the user of.
  constexpr std::size_t kMost = 1024;
  if (user != 0 && getuid() == 0 && other_users_.size() < kMost) other_users_[pid] = user;
}

void Child::look_for_other_users() {
  const auto now = std::chrono::steady_clock::now();
  if (now - looked_at_ < std::chrono::milliseconds(100)) return;
  looked_at_ = now;
  if (getuid() != 0) return;
  for (std::vector<int> parents{getpid()}; !parents.empty();) {
    const int parent = parents.back();
    parents.pop_back();
    // Only the main thread's children are followed, since a process may have thousands of threads.
    std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", parent));
    for (int pid = 0; children >> pid; parents.push_back(pid))
      note_user(pid, static_cast<uid_t>(sources::status_number(pid, "Uid", 10)));
  }
}

void Child::send(int signal) const {
  if (!status_) kill(pid_, signal);
}

}  // namespace lookback::recorder
