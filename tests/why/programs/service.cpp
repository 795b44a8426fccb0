// A program with spans that hangs, crashes or is slow, as its argument says.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <threads.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <latch>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <csetjmp>
#include <lookback/lookback.hpp>

#include "profiler/programs/spin.hpp"

#define NAMED [[gnu::noinline]]

std::mutex accounts_mutex;
std::mutex audit_mutex;

NAMED void transfer(std::latch& both) {
  LOOKBACK_SPAN("transfer", "amount", 5);
  const std::lock_guard first(accounts_mutex);
  both.arrive_and_wait();
  const std::lock_guard second(audit_mutex);
}

NAMED void audit(std::latch& both) {
  LOOKBACK_SPAN("audit");
  const std::lock_guard first(audit_mutex);
  both.arrive_and_wait();
  const std::lock_guard second(accounts_mutex);
}

NAMED void ask_backend(int fd) {
  LOOKBACK_SPAN("request", "id", 7);
  char answer = 0;
  require(recv(fd, &answer, 1, 0) == 1);
}

NAMED void parse_header(volatile int* bad) { *bad = 1; }

NAMED int descend(int depth) {  // NOLINT(misc-no-recursion)
  volatile char room[256] = {};
  return depth < 0 ? 0 : descend(depth + 1) + room[0];
}

NAMED void give_up() { std::abort(); }

void (*volatile callback)() = nullptr;

NAMED void call_back() { callback(); }

NAMED void nap(int microseconds) { require(usleep(static_cast<useconds_t>(microseconds)) == 0); }

namespace {

void serve(int id, int microseconds) {
  LOOKBACK_SPAN("request", "id", id, "naps", microseconds);
  if (microseconds != 0) nap(microseconds);
}

void serve_many(int count) {
  for (int id = 0; id < count; ++id) serve(-1, 0);
}

void wrap_the_ring() { serve_many(100'000); }

void say_ready() {
  std::puts("ready");
  std::fflush(stdout);
}

void crash() { parse_header(reinterpret_cast<int*>(0x18)); }

void crash_through(void (*handler)(int)) {
  std::signal(SIGSEGV, handler);
  crash();
}

void named(const char* name, const std::function<void()>& work) {
  pthread_setname_np(pthread_self(), name);
  work();
}

const std::map<std::string, std::function<void()>> kScenarios{
    {"deadlock",
     [] {
       std::latch both(2);
       const std::jthread teller(named, "teller", [&both] { transfer(both); });
       const std::jthread auditor(named, "auditor", [&both] { audit(both); });
       say_ready();
     }},
    {"silent_peer",
     [] {
       sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
       auto* const plain = reinterpret_cast<sockaddr*>(&address);
       socklen_t size = sizeof address;
       const int listener = socket(AF_INET, SOCK_STREAM, 0);
       const int client = socket(AF_INET, SOCK_STREAM, 0);
       require(bind(listener, plain, size) == 0 && listen(listener, 1) == 0 &&
               getsockname(listener, plain, &size) == 0 && connect(client, plain, size) == 0);
       std::printf("127.0.0.1:%d\n", ntohs(address.sin_port));
       std::fflush(stdout);
       ask_backend(client);
     }},
    {"endless_span",
     [] {
       LOOKBACK_SPAN("migration", "table", "users");
       nap(2000);
       wrap_the_ring();
       pause_for_test();
     }},
    {"segfault", crash},
    {"segfault_later",
     [] {
       serve(1, 0);
       pause_for_test();
       crash();
     }},
    {"segfault_after_silence",
     [] {
       usleep(100'000);
       crash();
     }},
    {"jumps_out_of_sleep",
     [] {
       static sigjmp_buf back;
       std::signal(SIGALRM, [](int) { siglongjmp(back, 1); });
       if (sigsetjmp(back, 1) == 0) {
         ualarm(20'000, 0);
         sleep(100);
       }
       // Neither of these passes a wrapper.
       setvbuf(stdout, nullptr, _IONBF, 0);
       std::puts("ready");
       std::getchar();
     }},
    {"c11_thread",
     [] {
       thrd_t thread{};
       require(thrd_create(
                   &thread, [](void*) { return static_cast<int>(spin(200'000) != 0); }, nullptr) ==
               thrd_success);
       int result = 0;
       require(thrd_join(thread, &result) == thrd_success && result == 1);
       pause_for_test();
     }},
    {"task_destroyed_elsewhere",
     [] {
       lookback_task* task = nullptr;
       {
         LOOKBACK_CONTEXT("request", 7);
         lookback_create_task(&task);
       }
       LOOKBACK_TASK(task);
       std::atomic<int> stage;
       const std::jthread other([&] {
         while (stage == 0) continue;
         lookback_destroy_task(task);
         stage = 2;
       });
       for (int count = 0; count < 10; ++count) LOOKBACK_EVENT("before");
       for (stage = 1; stage != 2;) continue;
       LOOKBACK_EVENT("after");
       pause_for_test();
     }},
    {"overflow", [] { std::jthread([] { descend(0); }).join(); }},
    {"abort", give_up},
    {"wild_call", call_back},
    {"handler_raises",
     [] {
       crash_through([](int number) {
         require(write(1, "handled\n", 8) == 8);
         std::signal(number, SIG_DFL);
         std::raise(number);
       });
     }},
    {"handler_exits", [] { crash_through([](int) { _exit(9); }); }},
    {"exit",
     [] {
       serve(1, 0);
       std::exit(3);
     }},
    {"outliers",
     [] {
       serve(1, 60'000);
       wrap_the_ring();
       LOOKBACK_BEGIN("order", 5);
       std::jthread([] {
         nap(30'000);
         LOOKBACK_END("order", 5);
       }).join();
       LOOKBACK_LOG(error, "disk {} is full", 3);
       wrap_the_ring();
       pause_for_test();
     }},
    {"old_outliers",
     [] {
       // Each is a new peak, and together they are more than there are cells.
       for (int type = 0; type < 12; ++type) {
         for (int microseconds = 200; microseconds < 8000; microseconds *= 2)
           serve(0, microseconds);
       }
       serve(1, 150'000);
       serve(2, 80'000);
       wrap_the_ring();
       pause_for_test();
     }},
    {"on_demand",
     [] {
       for (int id = 0; serve(id, 20'000), true; ++id) {
         pause_for_test();
         if (std::feof(stdin) != 0) return;
       }
     }},
    {"renamed",
     [] {
       for (int id = 0; id < 3; ++id) serve(id, 2000);
       named("later", [] { serve(3, 20'000); });
       pause_for_test();
     }},
    {"own_options",
     [] {
       require(lookback::start({.profile = "-samples, -crash"}) == 0);
       serve(1, 20'000);
       pause_for_test();
     }},
    {"turmoil",
     [] {
       std::vector<std::jthread> workers;
       for (unsigned seed = 1; seed <= 4; ++seed) {
         workers.emplace_back([seed] {
           for (std::minstd_rand random(seed);; serve_many(2000)) {
             const std::lock_guard lock(random() % 2 == 0 ? accounts_mutex : audit_mutex);
             serve(1, static_cast<int>(random() % 3000) + 1);
             LOOKBACK_LOG(error, "failure {}", seed);
           }
         });
       }
       say_ready();
     }},
};

}  // namespace

int main(int /*count*/, char** words) { kScenarios.at(words[1])(); }
