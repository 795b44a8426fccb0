// Locks and allocations, in a program that knows nothing of Lookback.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <string_view>
#include <thread>

#include "spin.hpp"

std::mutex table_lock;
pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t never_signalled = PTHREAD_COND_INITIALIZER;

namespace work {

std::atomic<bool> is_held;
std::atomic<bool> is_about_to_wait;
void* volatile escaped;

// Returns once the main thread has been asleep in a futex for 20 ms of this thread's CPU time.
void hold_until_awaited() {
  is_held = true;
  while (!is_about_to_wait) std::this_thread::yield();
  char text[128];
  std::snprintf(text, sizeof text, "/proc/self/task/%d/stat", getpid());
  for (bool is_asleep = false; !is_asleep; std::this_thread::yield()) {
    char status[128] = {};
    FILE* const file = std::fopen(text, "r");
    require(file != nullptr && std::fgets(status, sizeof status, file) != nullptr);
    std::fclose(file);
    is_asleep = std::strstr(status, ") S ") != nullptr;
  }
  spin(20'000);
  std::printf("%d\n", gettid());
}

[[gnu::noinline]] void hold_table() {
  const std::lock_guard lock(table_lock);
  hold_until_awaited();
}

[[gnu::noinline]] void hold_index() {
  pthread_rwlock_wrlock(&index_lock);
  hold_until_awaited();
  pthread_rwlock_unlock(&index_lock);
}

[[gnu::noinline]] void want_table() { const std::lock_guard lock(table_lock); }

[[gnu::noinline]] void read_index() {
  pthread_rwlock_rdlock(&index_lock);
  pthread_rwlock_unlock(&index_lock);
}

[[gnu::noinline]] void write_index() {
  pthread_rwlock_wrlock(&index_lock);
  pthread_rwlock_unlock(&index_lock);
}

[[gnu::noinline]] void contend(void (*hold)(), void (*want)()) {
  is_held = is_about_to_wait = false;
  std::thread holder(hold);
  while (!is_held) std::this_thread::yield();
  is_about_to_wait = true;
  want();
  holder.join();
}

[[gnu::noinline]] void time_out() {
  const std::lock_guard lock(table_lock);
  const timespec past{};
  require(pthread_cond_timedwait(&never_signalled, table_lock.native_handle(), &past) == ETIMEDOUT);
}

[[gnu::noinline]] void* wait_for_ever(void* /*unused*/) {
  const std::lock_guard lock(table_lock);
  is_about_to_wait = true;
  for (;;) pthread_cond_wait(&never_signalled, table_lock.native_handle());
}

// Returns once the new thread has begun its wait, which is when it lets go of the mutex.
pthread_t start_waiter() {
  pthread_t waiter{};
  require(pthread_create(&waiter, nullptr, wait_for_ever, nullptr) == 0);
  while (!is_about_to_wait || !table_lock.try_lock()) std::this_thread::yield();
  table_lock.unlock();
  return waiter;
}

void cancel_waiter() {
  const pthread_t waiter = start_waiter();
  require(pthread_cancel(waiter) == 0 && pthread_join(waiter, nullptr) == 0);
}

// The main thread waits for a mutex that it holds, until the process ends without a word.
[[gnu::noinline]] void deadlock() {
  std::thread([] {
    hold_until_awaited();
    _exit(0);
  }).detach();
  while (!is_held) std::this_thread::yield();
  table_lock.lock();
  is_about_to_wait = true;
  want_table();
}

// Forks while the main thread waits. In the child nobody does.
void hold_table_over_a_fork() {
  table_lock.lock();
  hold_until_awaited();
  const pid_t child = fork();
  table_lock.unlock();
  if (child == 0) _exit(0);
  require(waitpid(child, nullptr, 0) == child);
}

// The loader's message must outlast the program's first lock and its first free.
void fail_a_look_up() {
  require(dlsym(RTLD_DEFAULT, "absent") == nullptr && dlsym(RTLD_DEFAULT, "absent") == nullptr);
  want_table();
  require(dlerror() != nullptr);
}

// Each must answer as it does without the add-on.
void use_unusual_locks() {
  pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
  errno = EDOM;
  require(pthread_mutex_lock(&checked) == 0);
  require(pthread_mutex_lock(&checked) == EDEADLK);
  require(pthread_mutex_trylock(&checked) == EBUSY);
  require(pthread_mutex_lock(&recursive) == 0);
  require(pthread_mutex_lock(&recursive) == 0);
  require(errno == EDOM);

  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_t robust;
  pthread_mutex_init(&robust, &attributes);
  std::thread([&] { pthread_mutex_lock(&robust); }).join();
  require(pthread_mutex_lock(&robust) == EOWNERDEAD);
  pthread_mutex_unlock(&robust);
  alarm(60);  // ends a hang
  require(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
  require(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
}

[[gnu::noinline]] void churn(int times) {
  for (int at = 0; at < times; ++at) {
    escaped = new char[300];
    delete[] static_cast<char*>(escaped);
  }
}

[[gnu::noinline]] void leak(int times) {
  for (int at = 0; at < times; ++at) escaped = std::malloc(1000);
}

[[gnu::noinline]] void nibble() {
  for (int at = 0; at < 100; ++at) {
    escaped = std::malloc(1);
    std::free(escaped);
  }
}

[[gnu::noinline]] void grow() {
  escaped = std::calloc(7, 100);
  escaped = std::realloc(escaped, 90'000);
  void* aligned = nullptr;
  require(posix_memalign(&aligned, 256, 5000) == 0);
  escaped = aligned;
  std::free(escaped);
}

}  // namespace work

int main(int count, char** words) {
  using namespace work;
  const std::string_view what = words[1];
  const int times = count > 2 ? static_cast<int>(std::strtol(words[2], nullptr, 10)) : 0;
  if (what == "mutex") contend(hold_table, want_table);
  if (what == "read") contend(hold_index, read_index);
  if (what == "write") contend(hold_index, write_index);
  if (what == "fork") contend(hold_table_over_a_fork, want_table);
  if (what == "condition") time_out();
  if (what == "cancel") cancel_waiter();
  if (what == "abandon") start_waiter();
  if (what == "deadlock") deadlock();
  if (what == "look-up") fail_a_look_up();
  if (what == "unusual") use_unusual_locks();
  for (int at = 0; what == "alone" && at < times; ++at) want_table(), read_index(), write_index();
  if (what == "allocate") churn(10 * times), leak(times), nibble(), grow();
}
