#include "support/child.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "support/wait.hpp"

namespace lookback::testing {
namespace {

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

base::Descriptor output_file() {
  base::Descriptor file(checked(memfd_create("output", MFD_CLOEXEC), "memfd_create"));
  checked(fcntl(file.get(), F_SETFL, O_APPEND), "fcntl");
  return file;
}

std::string read_from(const base::Descriptor& file, std::size_t offset) {
  struct stat status {};
  checked(fstat(file.get(), &status), "fstat");
  std::string text(static_cast<std::size_t>(status.st_size) - offset, '\0');
  const ssize_t size = pread(file.get(), text.data(), text.size(), static_cast<off_t>(offset));
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(size, 0)));
  return text;
}

Arguments variables_of(const Environment& added) {
  Arguments variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string text = *variable;
    if (!text.starts_with("LOOKBACK") && !added.contains(text.substr(0, text.find('=')))) {
      variables.push_back(text);
    }
  }
  for (const auto& [name, value] : added) variables.emplace_back(name).append("=").append(value);
  return variables;
}

std::vector<char*> pointers_to(const Arguments& texts) {
  std::vector<char*> pointers;
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Whatever ran the tests may have ignored or blocked signals, or asked for core files.
void reset_inherited_state() {
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  rlimit cores{};
  getrlimit(RLIMIT_CORE, &cores);
  cores.rlim_cur = 0;
  setrlimit(RLIMIT_CORE, &cores);
}

std::string_view ending_of(std::string_view text) {
  return text.substr(text.size() - std::min<std::size_t>(text.size(), 4000));
}

}  // namespace

Arguments join(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string& line = lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  return lines;
}

std::ostream& operator<<(std::ostream& stream, const Outcome& outcome) {
  return stream << "status " << outcome.status << "\nstandard output:\n"
                << ending_of(outcome.out) << "\nstandard error:\n"
                << ending_of(outcome.err);
}

Child::Child(const Arguments& arguments, const Environment& environment,
             const std::filesystem::path& folder)
    : out_(output_file()), err_(output_file()) {
  const Arguments variables = variables_of(environment);
  const std::vector<char*> argv = pointers_to(arguments);
  const std::vector<char*> envp = pointers_to(variables);
  int ends[2];
  checked(pipe2(ends, O_CLOEXEC), "pipe");
  const base::Descriptor childs_input(ends[0]);
  input_ = base::Descriptor(ends[1]);
  std::signal(SIGPIPE, SIG_IGN);

  pid_ = checked(fork(), "fork");
  if (pid_ == 0) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    reset_inherited_state();
    dup2(childs_input.get(), STDIN_FILENO);
    dup2(out_.get(), STDOUT_FILENO);
    dup2(err_.get(), STDERR_FILENO);
    if (chdir(folder.c_str()) == 0) execvpe(argv[0], argv.data(), envp.data());
    _exit(127);
  }
  setpgid(pid_, pid_);  // whichever of the two runs first
}

Child::Child(Child&& other) noexcept
    : pid_(std::exchange(other.pid_, 0)),
      wait_status_(other.wait_status_),
      input_(std::move(other.input_)),
      out_(std::move(other.out_)),
      err_(std::move(other.err_)),
      out_taken_(other.out_taken_),
      unread_(std::move(other.unread_)),
      line_start_(other.line_start_) {}

Child::~Child() {
  if (pid_ == 0 || wait_status_) return;
  ::kill(-pid_, SIGKILL);
  ::kill(pid_, SIGKILL);  // it may have left its group
  waitpid(pid_, nullptr, 0);
}

std::optional<std::string> Child::try_read_line() {
  const auto end_of_line = [this] { return unread_.find('\n', line_start_); };
  const bool came = end_of_line() != std::string::npos || wait_until([&] {
                      const bool ended = has_ended();
                      const std::string more = read_from(out_, out_taken_);
                      out_taken_ += more.size();
                      unread_.erase(0, std::exchange(line_start_, 0)).append(more);
                      return ended || end_of_line() != std::string::npos;
                    });
  if (!came) throw std::runtime_error("the child wrote no line; standard error:\n" + err());
  const std::size_t end = end_of_line();
  if (end == std::string::npos) return std::nullopt;
  const std::size_t start = std::exchange(line_start_, end + 1);
  return unread_.substr(start, end - start);
}

std::string Child::read_line() {
  if (auto line = try_read_line()) return *line;
  throw std::runtime_error("the child ended with status " + std::to_string(wait().status) +
                           " before it wrote a line; standard error:\n" + err());
}

void Child::write_line(std::string_view line) {
  const std::string text = std::string(line) + '\n';
  checked(static_cast<int>(write(input_.get(), text.data(), text.size())), "write to the child");
}

void Child::close_input() { input_ = {}; }

std::string Child::out() const { return read_from(out_, 0); }
std::string Child::err() const { return read_from(err_, 0); }

void Child::signal(int number) {
  if (!has_ended()) checked(::kill(pid_, number), "kill");
}

void Child::stop() {
  signal(SIGSTOP);
  siginfo_t change{};
  checked(waitid(P_PID, static_cast<id_t>(pid_), &change, WSTOPPED | WEXITED | WNOWAIT), "waitid");
}

bool Child::has_ended() {
  if (int status = 0; !wait_status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
    wait_status_ = status;
  }
  return wait_status_.has_value();
}

Outcome Child::wait() {
  if (!wait_until([this] { return has_ended(); })) {
    throw std::runtime_error("the child did not end; standard error:\n" + err());
  }
  const int signal = WIFSIGNALED(*wait_status_) ? WTERMSIG(*wait_status_) : 0;
  return {signal != 0 ? 128 + signal : WEXITSTATUS(*wait_status_), signal, out(), err()};
}

Outcome Child::finish() {
  close_input();
  return wait();
}

Outcome Child::kill() {
  signal(SIGKILL);
  return wait();
}

}  // namespace lookback::testing
