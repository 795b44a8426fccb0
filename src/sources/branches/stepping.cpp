// Stepping runs in a process of its own. The target's parent then sees none of its stops, and if
// the tracer's owner is killed, somebody is left to take the breakpoints out.
//
// The owner sends one byte, a StepOrder, and the answer is a u64 size and that much of a StepLog.
// One answer comes unasked at the start, and one at the end.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "sources/branches/branch_stream.hpp"
#include "sources/branches/stepper.hpp"
#include "sources/perf/system.hpp"

namespace lookback::sources {

#if defined(__x86_64__) && LOOKBACK_HAS_ZYDIS
namespace {

enum class StepOrder : char { collect, run, pause, end };

// Beyond this the target waits for the owner, so nothing is ever lost.
constexpr std::size_t kLargestLog = std::size_t{4} << 20;

bool send_all(int socket, ByteView bytes) {
  while (!bytes.empty()) {
    const ssize_t size = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EINTR) return false;
    if (size > 0) bytes = bytes.subspan(static_cast<std::size_t>(size));
  }
  return true;
}

bool receive_all(int socket, std::span<std::byte> room) {
  while (!room.empty()) {
    const ssize_t size = ::recv(socket, room.data(), room.size(), 0);
    if (size == 0 || (size < 0 && errno != EINTR)) return false;
    if (size > 0) room = room.subspan(static_cast<std::size_t>(size));
  }
  return true;
}

bool answer(int socket, StepLog& log) {
  const std::uint64_t size = log.bytes().size();
  const bool is_sent =
      send_all(socket, std::as_bytes(std::span(&size, 1))) && send_all(socket, log.bytes());
  log.clear();
  return is_sent;
}

// It must hold none of the owner's pipes open, and outlive a signal to the owner's process group.
void detach_from_owner(int socket) {
  sigset_t all;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, nullptr);
  std::signal(SIGCHLD, SIG_DFL);
  ::setpgid(0, 0);
  ::prctl(PR_SET_NAME, "lb-stepper");
  std::vector<int> inherited;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    inherited.push_back(std::stoi(entry.path().filename()));
  }
  for (const int fd : inherited) {
    if (fd != socket) ::close(fd);
  }
}

void serve(Stepper& stepper, StepLog& log, int socket, int owner) {
  constexpr int kStopsBetweenOrders = 64;
  constexpr int kLookForOwnerMs = 200;
  sigset_t stops;
  sigemptyset(&stops);
  sigaddset(&stops, SIGCHLD);
  const base::Descriptor stopped(::signalfd(-1, &stops, SFD_NONBLOCK));
  // A child that the owner has forked may keep the socket open after the owner's death.
  while (!stepper.has_ended() && ::getppid() == owner) {
    const bool has_room = log.bytes().size() < kLargestLog;
    int taken = 0;
    while (has_room && taken < kStopsBetweenOrders && stepper.take_stop()) ++taken;
    if (stepper.has_ended()) return;
    std::array<pollfd, 2> ready{{{socket, POLLIN, 0}, {stopped.get(), POLLIN, 0}}};
    ::poll(ready.data(), ready.size(), taken == kStopsBetweenOrders ? 0 : kLookForOwnerMs);
    if (signalfd_siginfo info; ready[1].revents != 0) {
      [[maybe_unused]] const ssize_t size = ::read(stopped.get(), &info, sizeof info);
    }
    if (ready[0].revents == 0) continue;
    StepOrder order{};
    if (::recv(socket, &order, 1, 0) != 1 || order == StepOrder::end) return;
    if (order != StepOrder::collect) stepper.set_running(order == StepOrder::run);
    if (order == StepOrder::pause) stepper.note_if_never_entered();
    if (!answer(socket, log)) return;
  }
}

[[noreturn]] void run_stepper(const BranchRequest& request, int socket, int owner) noexcept {
  StepLog log;
  try {
    detach_from_owner(socket);
    Stepper stepper(request, log);
    if (answer(socket, log)) serve(stepper, log, socket, owner);
    stepper.note_if_never_entered();
  } catch (const std::exception& error) {
    log.add_note(error.what());
  }
  if (::getppid() == owner) answer(socket, log);
  ::_exit(0);
}

class Stepping final : public BranchStream {
 public:
  explicit Stepping(const BranchRequest& request) {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      base::fail("cannot start the stepping process");
    }
    socket_ = base::Descriptor(ends[0]);
    base::Descriptor other_end(ends[1]);
    const int owner = ::getpid();
    pid_ = ::fork();
    if (pid_ < 0) base::fail("cannot start the stepping process");
    if (pid_ == 0) run_stepper(request, ends[1], owner);
    other_end = {};
    if (receive() && notes_.empty()) return;
    reap();
    throw Error(notes_.empty() ? "the stepping process ended at its start" : notes_.front());
  }

  ~Stepping() override {
    send(StepOrder::end);
    while (receive()) {
    }
    reap();
  }

  void collect(std::vector<PerfMessage>& messages) override {
    ask(StepOrder::collect);
    std::ranges::move(std::exchange(messages_, {}), std::back_inserter(messages));
  }

  void set_running(bool running) override { ask(running ? StepOrder::run : StepOrder::pause); }

  std::vector<std::string> take_notes() override { return std::exchange(notes_, {}); }

 private:
  void send(StepOrder order) const { send_all(socket_.get(), std::as_bytes(std::span(&order, 1))); }

  void ask(StepOrder order) {
    send(order);
    receive();
  }

  bool receive() {
    std::uint64_t size = 0;
    if (!receive_all(socket_.get(), std::as_writable_bytes(std::span(&size, 1)))) return false;
    std::vector<std::byte> bytes(size);
    if (!receive_all(socket_.get(), bytes)) return false;
    StepLog::decode(bytes, messages_, notes_);
    return true;
  }

  void reap() const {
    while (::waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

  base::Descriptor socket_;
  int pid_ = 0;
  std::vector<PerfMessage> messages_;
  std::vector<std::string> notes_;
};

}  // namespace

std::string_view why_no_stepping() { return {}; }

std::unique_ptr<BranchStream> start_stepping(const BranchRequest& request) {
  if (request.target.scope == TracerTarget::Scope::cpu) {
    throw Error("a CPU's branches need Intel's branch trace store: stepping follows threads");
  }
  // The stepping process would stop the very threads that it answers to.
  if (process_of(request.target.id) == ::getpid()) {
    throw Error("a process can't step itself: build it with -fsanitize-coverage=trace-pc");
  }
  return std::make_unique<Stepping>(request);
}

#else

std::string_view why_no_stepping() {
#if defined(__x86_64__)
  return "stepping needs Zydis 4, which this build of Lookback lacks";
#else
  return "stepping works on x86-64 only";
#endif
}

std::unique_ptr<BranchStream> start_stepping(const BranchRequest& /*request*/) {
  throw Error(std::string(why_no_stepping()) +
              ": build the program with -fsanitize-coverage=trace-pc and link it with Lookback");
}

#endif

}  // namespace lookback::sources
