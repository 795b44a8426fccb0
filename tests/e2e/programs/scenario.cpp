#include "scenario.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace scenario {
namespace {

struct Entry {
  const char* name;
  Body body;
};

std::vector<Entry>& entries() {
  static std::vector<Entry> all;
  return all;
}

char** given_arguments;
std::size_t argument_count;

}  // namespace

bool add(const char* name, Body body) {
  entries().push_back({name, body});
  return true;
}

const char* argument(std::size_t index) {
  REQUIRE(index < argument_count);
  return given_arguments[index];
}

std::uint64_t number(std::size_t index) { return std::strtoull(argument(index), nullptr, 10); }

void say(const std::string& line) {
  const std::string text = line + '\n';
  REQUIRE(write(STDOUT_FILENO, text.data(), text.size()) == static_cast<ssize_t>(text.size()));
}

void await_cue() {
  for (char letter = 0; letter != '\n' && read(STDIN_FILENO, &letter, 1) == 1;) {
  }
}

void fail(const char* what, const char* file, int line) {
  dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno %d)\n", file, line, what, errno);
  _exit(99);
}

void announce_and_await_cue() {
  say(std::to_string(getpid()));
  await_cue();
}

void wait_for_success(pid_t child) {
  int status = -1;
  REQUIRE(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

std::int64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

}  // namespace scenario

int main(int argc, char** argv) {
  REQUIRE(argc >= 2);
  scenario::given_arguments = argv + 2;
  scenario::argument_count = static_cast<std::size_t>(argc - 2);
  for (const auto& entry : scenario::entries()) {
    if (std::strcmp(entry.name, argv[1]) != 0) continue;
    entry.body();
    return 0;
  }
  scenario::fail("no such scenario", __FILE__, __LINE__);
}
