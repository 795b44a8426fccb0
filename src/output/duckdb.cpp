#include "output/duckdb.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "base/program.hpp"

namespace lookback::output {
namespace {

constexpr std::size_t kLongestComplaint = 1000;

// Both of its outputs go to `output`.
pid_t spawn_in(const std::filesystem::path& folder, const std::vector<std::string>& words,
               int output) {
  const std::vector<char*> pointers = base::pointers_to(words);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error = posix_spawn(&child, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) base::fail("cannot run " + words[0], error);
  return child;
}

// Reads to the end, and keeps the start.
std::string complaint_from(int fd) {
  std::string text;
  std::array<char, 1024> piece{};
  for (ssize_t size = 0; (size = read(fd, piece.data(), piece.size())) != 0;) {
    if (size < 0 && errno != EINTR) break;
    if (size > 0 && text.size() < kLongestComplaint) {
      text.append(piece.data(), static_cast<std::size_t>(size));
    }
  }
  return text.substr(0, text.find_last_not_of('\n') + 1);
}

}  // namespace

DuckDb::DuckDb() {
  if (const base::FoundProgram found = base::find_program("duckdb"); found.error == 0) {
    program_ = std::filesystem::absolute(found.path);
    return;
  }
  throw Error(
      "--format parquet needs DuckDB's program 'duckdb', which is not on the PATH: install it, as "
      "with 'conda install -c conda-forge duckdb-cli'. --format csv needs nothing");
}

void DuckDb::run(const std::filesystem::path& folder, const std::string& sql) const {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) base::fail("cannot make a pipe");
  const base::Descriptor reading(ends[0]);
  base::Descriptor writing(ends[1]);
  // If this process inherited it ignored, the kernel would throw the exit status away.
  std::signal(SIGCHLD, SIG_DFL);
  const pid_t child = spawn_in(folder,
                               {program_.string(), "-init", "/dev/null", "-batch", "-bail", "-c",
                                "SET autoinstall_known_extensions = false; " + sql},
                               writing.get());
  writing = base::Descriptor();
  const std::string complaint = complaint_from(reading.get());
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  if (WIFSIGNALED(status)) {
    throw Error(fmt::format("{} was ended by signal {}", program_.string(), WTERMSIG(status)));
  }
  if (status != 0) throw Error(fmt::format("{} failed: {}", program_.string(), complaint));
}

}  // namespace lookback::output
