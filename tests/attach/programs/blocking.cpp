// System calls and waits, for --syscalls and --waits. It runs the scenario that is its argument, or
// else each one that it reads, and then prints "done".
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

#define CALLED extern "C" [[gnu::noinline]]

std::mutex ledger_mutex;  // NOLINT(misc-use-internal-linkage): a wait is named after it.

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void use_files() {
  // One buffer holds every path, and one number is every descriptor.
  std::string path = "file-000";
  for (int number = 100; number < 300; ++number) {
    path.replace(5, 3, std::to_string(number));
    const int fd = open(path.c_str(), O_WRONLY | O_CREAT, 0600);
    require(write(fd, "abc", 3) == 3 && close(fd) == 0);
  }
  require(open("no/such file", O_RDONLY) < 0 && rename("file-100", "renamed") == 0);
  // The kernel has not yet mapped the page that this path is in.
  const int fd = open("holds-a-path", O_RDWR | O_CREAT, 0600);
  require(write(fd, "untouched", 10) == 10);
  require(access(static_cast<const char*>(mmap(nullptr, 10, PROT_READ, MAP_PRIVATE, fd, 0)),
                 F_OK) != 0);
  if (fork() == 0) _exit(access("in the child", F_OK));
  wait(nullptr);
}

void use_descriptors_again() {
  for (int round = 0; round < 200; ++round) {
    std::array<int, 2> ends{};
    require(round % 2 == 0 ? pipe(ends.data()) == 0
                           : socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0);
    require(write(ends[1], "ab", round % 2 == 0 ? 1 : 2) > 0);
    if (round == 199) return;
    close(ends[0]);
    close(ends[1]);
  }
}

}  // namespace

CALLED void rebuild_ledger() { require(usleep(200'000) == 0); }

CALLED void post_entry() {
  const std::scoped_lock lock(ledger_mutex);
  asm volatile("");
}

CALLED void answer_slowly(int fd) {
  char byte = 0;
  require(read(fd, &byte, 1) == 1 && usleep(200'000) == 0 && write(fd, &byte, 1) == 1);
}

CALLED void ask(int fd) {
  char byte = 0;
  require(write(fd, &byte, 1) == 1 && read(fd, &byte, 1) == 1);
}

CALLED void read_fifo() {
  char byte = 0;
  const int fd = open("fifo", O_RDWR);
  std::cout << "reading\n" << std::flush;
  require(read(fd, &byte, 1) == 1);
}

namespace {

void contend() {
  std::array<int, 2> has_it{};
  require(pipe(has_it.data()) == 0);
  const std::jthread holder([&] {
    pthread_setname_np(pthread_self(), "holder");
    const std::scoped_lock lock(ledger_mutex);
    require(write(has_it[1], "", 1) == 1);
    rebuild_ledger();
  });
  char byte = 0;
  require(read(has_it[0], &byte, 1) == 1);
  post_entry();
}

void call_server() {
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* const plain = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  require(bind(listener, plain, size) == 0 && listen(listener, 1) == 0 &&
          getsockname(listener, plain, &size) == 0);
  if (fork() == 0) {
    pthread_setname_np(pthread_self(), "server");
    answer_slowly(accept(listener, nullptr, nullptr));
    _exit(0);
  }
  const int fd = socket(AF_INET, SOCK_STREAM, 0);
  require(connect(fd, plain, size) == 0);
  ask(fd);
  wait(nullptr);
}

void run(const std::string& scenario) {
  if (scenario == "files") use_files();
  if (scenario == "descriptors") use_descriptors_again();
  if (scenario == "early")
    require(write(99, "", 1) < 0 && fcntl(open("/dev/null", O_WRONLY), F_DUPFD, 99) == 99 &&
            write(99, "", 1) == 1);
  if (scenario == "mutex") contend();
  if (scenario == "server") call_server();
  if (scenario == "fifo") read_fifo();
  if (scenario == "nap") rebuild_ledger();
  if (scenario == "fork" && fork() == 0) {
    char byte = 0;
    for (const int fd = open("fifo", O_RDWR); read(fd, &byte, 1) == 1;) {
      syscall(SYS_getppid);
      std::cout << "child done\n" << std::flush;
    }
  }
  std::cout << "done\n" << std::flush;
}

}  // namespace

int main(int count, char** words) {
  if (count > 1) return run(words[1]), 0;
  std::cout << "ready\n" << std::flush;
  for (std::string line; std::getline(std::cin, line);) run(line);
}
