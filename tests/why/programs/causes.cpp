// Serves requests, of which number 100 stalls for the named cause, and then waits to be killed.
// usage: causes CAUSE [EVENTS]     EVENTS come after the stall, to push it out of the ring
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <sqlite3.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <future>
#include <map>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <thread>
#include <vector>

#include <lookback/lookback.hpp>

#include "profiler/programs/spin.hpp"

extern std::atomic<long> slow_disk_nanoseconds;

std::mutex cache_mutex;
std::shared_mutex index_lock;
std::condition_variable work_done;
sem_t free_slots;

namespace {

constexpr int kStallMicroseconds = 200'000;
constexpr int kSlowRequest = 100;

std::atomic<bool> has_begun;
std::vector<std::thread> helpers;

void wait_for_the_request() {
  while (!has_begun) usleep(200);
}

void let_the_stall_pass() {
  wait_for_the_request();
  usleep(kStallMicroseconds);
}

// Returns once the helper has called `ready`.
void start_helper(const std::function<void(const std::function<void()>& ready)>& work) {
  std::promise<void> is_ready;
  auto future = is_ready.get_future();
  helpers.emplace_back([work, promise = std::move(is_ready)]() mutable {
    pthread_setname_np(pthread_self(), "helper");
    // So its first record, which would otherwise be the one to name it, is no part of the stall.
    usleep(2000);
    work([&promise] { promise.set_value(); });
  });
  future.wait();
}

void after_the_stall(const std::function<void()>& action) {
  start_helper([action](const auto& ready) {
    ready();
    let_the_stall_pass();
    action();
  });
}

std::array<int, 2> new_pipe() {
  std::array<int, 2> ends{};
  require(pipe(ends.data()) == 0);
  return ends;
}

// Gives the end to read from.
int late_pipe() {
  const auto [from, to] = new_pipe();
  after_the_stall([to = to] { require(write(to, "\n", 1) == 1); });
  return from;
}

template <class Address>
int late_peer(int family, Address address) {
  auto* const plain = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int listener = socket(family, SOCK_STREAM, 0);
  require(bind(listener, plain, size) == 0 && listen(listener, 1) == 0);
  require(getsockname(listener, plain, &size) == 0);
  const int client = socket(family, SOCK_STREAM, 0);
  require(connect(client, plain, size) == 0);
  after_the_stall(
      [server = accept(listener, nullptr, nullptr)] { require(send(server, "x", 1, 0) == 1); });
  return client;
}

int new_file(const char* name) { return open(name, O_RDWR | O_CREAT, 0600); }

void slow_down_the_disk() { slow_disk_nanoseconds = kStallMicroseconds * 1000L; }

sqlite3* open_database() {
  sqlite3* database = nullptr;
  require(sqlite3_open("shop.db", &database) == SQLITE_OK);
  sqlite3_busy_timeout(database, 100'000);
  // Only the commit that is meant to be slow goes to the disk.
  require(sqlite3_exec(database, "pragma synchronous = off; create table if not exists orders (id)",
                       nullptr, nullptr, nullptr) == SQLITE_OK);
  return database;
}

}  // namespace

// The verdicts name these.
#define NAMED [[gnu::noinline]]

NAMED void flush_journal(int fd) { require(fsync(fd) == 0); }
NAMED void save_order(sqlite3* database, const char* statements) {
  require(sqlite3_exec(database, statements, nullptr, nullptr, nullptr) == SQLITE_OK);
}
NAMED void ask_backend(int fd) {
  char answer = 0;
  require(recv(fd, &answer, 1, 0) == 1);
}
NAMED void read_command(int fd) {
  char command = 0;
  require(read(fd, &command, 1) == 1);
}
NAMED void write_log(int fd) { require(write(fd, "x", 1) == 1); }
NAMED void await_reply(int fd) {
  pollfd wanted{fd, POLLIN, 0};
  require(poll(&wanted, 1, -1) == 1);
}
NAMED void back_off(int microseconds) {
  require(usleep(static_cast<useconds_t>(microseconds)) == 0);
}
NAMED void lock_spool(int fd) { require(flock(fd, LOCK_EX) == 0); }
NAMED void lock_range(int fd) {
  struct flock range {};
  range.l_type = F_WRLCK;
  require(fcntl(fd, F_SETLKW, &range) == 0);
}
NAMED void open_feed() { require(open("feed", O_RDONLY) >= 0); }
NAMED void look_up_cache() { const std::lock_guard lock(cache_mutex); }
NAMED void search_index() { const std::shared_lock lock(index_lock); }
NAMED void crunch() { spin(kStallMicroseconds); }
NAMED void refresh_cache(const std::function<void()>& ready, const std::function<void()>& work) {
  const std::lock_guard lock(cache_mutex);
  ready();
  wait_for_the_request();
  work();
}
NAMED void rebuild_index(const std::function<void()>& ready) {
  const std::unique_lock lock(index_lock);
  ready();
  let_the_stall_pass();
}
NAMED void await_work(const bool& is_done) {
  std::unique_lock lock(cache_mutex);
  while (!is_done) work_done.wait(lock);
}
NAMED void take_slot() { require(sem_wait(&free_slots) == 0); }
NAMED void await_price(std::future<int>& price) { require(price.get() == 7); }
NAMED void finish_helper() { helpers.back().join(); }
NAMED void reap_converter(pid_t child) { require(waitpid(child, nullptr, 0) == child); }
NAMED void run_script() { require(std::system("sleep 0.2") == 0); }  // NOLINT(cert-env33-c)
NAMED void read_line(std::FILE* file) {
  std::array<char, 8> line{};
  require(std::fgets(line.data(), line.size(), file) != nullptr);
}
NAMED void fill_table() {
  constexpr std::size_t kSize = std::size_t{256} << 20;
  auto* const table = static_cast<volatile char*>(
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  madvise(const_cast<char*>(table), kSize, MADV_NOHUGEPAGE);
  for (std::size_t at = 0; at < kSize; at += 4096) table[at] = 1;
}

namespace {

using Stall = std::function<void()>;

// Each prepares its stall.
const std::map<std::string, std::function<Stall()>> kCauses{
    {"none", [] { return [] {}; }},
    {"fsync",
     [] {
       slow_down_the_disk();
       return [fd = new_file("journal")] { flush_journal(fd); };
     }},
    {"sqlite_fsync",
     [] {
       sqlite3* const database = open_database();
       save_order(database, "pragma journal_mode = memory; pragma synchronous = normal");
       slow_down_the_disk();
       return [database] { save_order(database, "insert into orders values (1)"); };
     }},
    {"sqlite_busy",
     [] {
       sqlite3* const database = open_database();
       sqlite3* const other = open_database();
       save_order(other, "begin exclusive");
       after_the_stall([other] { save_order(other, "commit"); });
       return [database] { save_order(database, "insert into orders values (1)"); };
     }},
    {"tcp_peer",
     [] {
       const int fd = late_peer(AF_INET, sockaddr_in{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}});
       return [fd] { ask_backend(fd); };
     }},
    {"unix_peer",
     [] {
       return [fd = late_peer(AF_UNIX, sockaddr_un{AF_UNIX, "backend.sock"})] { ask_backend(fd); };
     }},
    {"empty_pipe", [] { return [fd = late_pipe()] { read_command(fd); }; }},
    {"full_pipe",
     [] {
       const auto [from, to] = new_pipe();
       std::string bytes(static_cast<std::size_t>(fcntl(to, F_GETPIPE_SZ)), 'x');
       require(write(to, bytes.data(), bytes.size()) > 0);
       after_the_stall(
           [from = from, bytes]() mutable { require(read(from, bytes.data(), bytes.size()) > 0); });
       return [to = to] { write_log(to); };
     }},
    {"poll", [] { return [fd = late_pipe()] { await_reply(fd); }; }},
    {"sleep", [] { return [] { back_off(kStallMicroseconds); }; }},
    {"short_sleeps",
     [] {
       return [] {
         for (int count = 0; count < 1000; ++count) back_off(150);
       };
     }},
    {"flock",
     [] {
       const int held = new_file("spool");
       lock_spool(held);
       after_the_stall([held] { close(held); });
       return [fd = new_file("spool")] { lock_spool(fd); };
     }},
    {"range_lock",
     [] {
       const int fd = new_file("table");
       const int late = late_pipe();
       const auto [from, to] = new_pipe();
       if (fork() == 0) {
         lock_range(fd);
         write_log(to);
         read_command(late);
         _exit(0);
       }
       read_command(from);
       return [fd] { lock_range(fd); };
     }},
    {"open_fifo",
     [] {
       require(mkfifo("feed", 0600) == 0);
       after_the_stall([] { require(open("feed", O_WRONLY) >= 0); });
       return open_feed;
     }},
    {"busy_holder",
     [] {
       start_helper([](const auto& ready) { refresh_cache(ready, crunch); });
       return look_up_cache;
     }},
    {"syncing_holder",
     [] {
       slow_down_the_disk();
       start_helper([](const auto& ready) {
         refresh_cache(ready, [] { flush_journal(new_file("journal")); });
       });
       return look_up_cache;
     }},
    {"writer",
     [] {
       start_helper(rebuild_index);
       return search_index;
     }},
    {"condition",
     [] {
       static bool is_done = false;
       after_the_stall([] {
         const std::lock_guard lock(cache_mutex);
         is_done = true;
         work_done.notify_one();
       });
       return [] { await_work(is_done); };
     }},
    {"semaphore",
     [] {
       sem_init(&free_slots, 0, 0);
       after_the_stall([] { sem_post(&free_slots); });
       return take_slot;
     }},
    {"future",
     [] {
       static std::promise<int> promise;
       static std::future<int> price = promise.get_future();
       start_helper([](const auto& ready) {
         ready();
         wait_for_the_request();
         crunch();
         promise.set_value(7);
       });
       return [] { await_price(price); };
     }},
    {"join",
     [] {
       after_the_stall([] {});
       return finish_helper;
     }},
    {"child",
     [] {
       const int late = late_pipe();
       const pid_t child = fork();
       if (child == 0) {
         read_command(late);
         _exit(0);
       }
       return [child] { reap_converter(child); };
     }},
    {"system", [] { return run_script; }},
    {"inside_libc", [] { return [file = fdopen(late_pipe(), "r")] { read_line(file); }; }},
    {"cpu", [] { return crunch; }},
    {"page_faults", [] { return fill_table; }},
    {"no_cpu",
     [] {
       cpu_set_t one{};
       CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
       require(sched_setaffinity(0, sizeof one, &one) == 0);
       for (int rival = 0; rival < 4; ++rival) {
         start_helper([](const auto& ready) {
           ready();
           wait_for_the_request();
           spin(kStallMicroseconds / 2);
         });
       }
       return [] { spin(kStallMicroseconds / 4); };
     }},
};

void serve(int id, const Stall& stall) {
  LOOKBACK_SPAN("request", "id", id);
  count_to(20'000);
  if (!stall) return;
  has_begun = true;
  stall();
}

// Waits push the evidence out of its own channel.
void flood(long events) {
  for (long event = 0; event < events; ++event)
    LOOKBACK_EVENT("noise", "number", event, "more", event);
  std::vector<std::jthread> sleepers;
  for (int count = 0; count < 16 && events != 0; ++count) {
    sleepers.emplace_back([] {
      for (int nap = 0; nap < 150; ++nap) {
        LOOKBACK_SPAN("nap");
        usleep(1100);
      }
    });
  }
}

}  // namespace

int main(int count, char** words) {
  for (int id = 0; id < 2 * kSlowRequest; ++id)
    serve(id, id == kSlowRequest ? kCauses.at(words[1])() : Stall());
  flood(count > 2 ? std::stol(words[2]) : 0);
  for (int id = 2 * kSlowRequest; id < 3 * kSlowRequest; ++id) serve(id, {});
  pause_for_test();
  _exit(0);
}
