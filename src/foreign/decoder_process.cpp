#include "foreign/decoder_process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <fstream>

#include "base/error.hpp"
#include "foreign/decoder.hpp"

namespace lookback::foreign {
namespace {

constexpr int kChildsPipe = STDERR_FILENO + 1;

Outbox* outbox_of_child = nullptr;

// What was decoded before a crash is still wanted, and a core file is not.
void leave_after_crash(int /*signal*/) {
  outbox_of_child->flush();
  _exit(1);
}

// The caller's handlers are not for this process. It ignores those signals, since the caller may
// read on after one that went to its whole group, such as Ctrl-C.
void reset_signals() {
  for (int number = 1; number < NSIG; ++number) {
    if (std::signal(number, SIG_IGN) == SIG_DFL) std::signal(number, SIG_DFL);
  }
  for (const int number : {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP}) {
    std::signal(number, leave_after_crash);
  }
}

// A copy of the caller's descriptors would keep its pipes and sockets open.
void keep_only_pipe_and_log(int pipe) {
  dup2(pipe, kChildsPipe);
  closefrom(kChildsPipe + 1);
  const int log = memfd_create("log", 0);
  for (const int standard : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(log, standard);
}

void set_limits() {
  // Every stream's file is open at once.
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);

  // The library makes an object for each element that a sequence claims to have.
  constexpr rlim_t kMoreMemory = rlim_t{2} << 30;
  constexpr int kDataColumn = 6;
  std::ifstream sizes("/proc/self/statm");
  rlim_t pages = 0;
  for (int column = 0; column < kDataColumn; ++column) sizes >> pages;
  rlimit data{};
  getrlimit(RLIMIT_DATA, &data);
  data.rlim_cur = std::min(data.rlim_cur, pages * static_cast<rlim_t>(getpagesize()) + kMoreMemory);
  if (sizes) setrlimit(RLIMIT_DATA, &data);
}

[[noreturn]] void run_child(const std::vector<std::filesystem::path>& folders, int pipe) noexcept {
  Outbox outbox(kChildsPipe);
  outbox_of_child = &outbox;
  keep_only_pipe_and_log(pipe);
  reset_signals();
  set_limits();
  setenv("LIBBABELTRACE2_DISABLE_PYTHON_PLUGINS", "1", 1);
  setenv("BABELTRACE_PLUGIN_CTF_METADATA_LOG_LEVEL", "E", 1);  // for the line of a syntax error
  try {
    decode(folders, outbox);
  } catch (const Error& error) {
    outbox.send(Tag::failure, error.what());
  }
  _exit(0);
}

}  // namespace

DecoderProcess::DecoderProcess(const std::vector<std::filesystem::path>& folders)
    : buffer_(std::size_t{64} * 1024) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) base::fail("can't make a pipe to decode the trace");
  pipe_ = base::Descriptor(ends[0]);
  const base::Descriptor childs_end(ends[1]);
  child_ = fork();
  if (child_ < 0) base::fail("can't start a process to decode the trace");
  if (child_ == 0) run_child(folders, childs_end.get());
}

DecoderProcess::~DecoderProcess() {
  // Once it has ended, the caller may have reaped it, and its pid may be another's.
  pollfd state{pipe_.get(), 0, 0};
  if (poll(&state, 1, 0) <= 0) kill(child_, SIGKILL);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<Message> DecoderProcess::receive() {
  if (!fill(kMessageHead)) return std::nullopt;
  const std::size_t size = base::load<std::uint32_t>(unread_.data() + sizeof(Tag));
  if (!fill(kMessageHead + size)) return std::nullopt;
  const Message message{base::load<Tag>(unread_.data()), unread_.subspan(kMessageHead, size)};
  unread_ = unread_.subspan(kMessageHead + size);
  return message;
}

bool DecoderProcess::fill(std::size_t wanted) {
  std::size_t held = unread_.size();
  if (held >= wanted) return true;
  if (held != 0) std::memmove(buffer_.data(), unread_.data(), held);
  if (buffer_.size() < wanted) buffer_.resize(wanted);
  while (held < wanted) {
    const ssize_t got = read(pipe_.get(), buffer_.data() + held, buffer_.size() - held);
    if (got == 0 || (got < 0 && errno != EINTR)) break;
    if (got > 0) held += static_cast<std::size_t>(got);
  }
  unread_ = {buffer_.data(), held};
  return held >= wanted;
}

}  // namespace lookback::foreign
