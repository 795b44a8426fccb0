// One awkward thing to profile for each first argument.
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <string_view>

#include "plugin.hpp"

volatile std::uint32_t watched_counter;
volatile std::uint32_t neighbour_counter;

// Calls code(count). It keeps a frame pointer and has no unwind table, as a JIT compiler's stubs.
extern "C" void enter_generated(int count, void* code);
#ifdef __x86_64__
asm(R"(.pushsection .text
  .type enter_generated, @function
enter_generated:
  push %rbp
  mov %rsp, %rbp
  call *%rsi
  pop %rbp
  ret
  .size enter_generated, . - enter_generated
  .popsection)");
#else
void enter_generated(int /*count*/, void* /*code*/) {}
#endif

namespace work {

constexpr std::int64_t kShort = 40'000;

[[gnu::noinline]] void bottom() { spin(kShort); }

[[gnu::noinline]] void odd(int depth);
[[gnu::noinline]] void even(int depth) { depth == 0 ? bottom() : odd(depth - 1); }
[[gnu::noinline]] void odd(int depth) { even(depth - 1); }

template <typename T>
struct Box {
  [[gnu::always_inline]] static void folded_in() { spin(kShort); }
  [[gnu::noinline]] static T open(T value) {
    std::printf("%d\n", __LINE__ + 1);
    folded_in();
    return value;
  }
};

namespace {
struct Local {
  [[gnu::always_inline]] static void folded_in() { spin(kShort); }
};
}  // namespace

[[gnu::noinline]] void use_local() { Local::folded_in(); }

[[gnu::noinline]] void handler(int /*signal*/) { spin(kShort); }
[[gnu::noinline]] void interrupted() {
  std::signal(SIGUSR1, handler);
  std::raise(SIGUSR1);
}

[[gnu::noinline]] void* in_thread(void* /*unused*/) {
  pthread_setname_np(pthread_self(), "worker");
  spin(kShort);
  return nullptr;
}
[[gnu::noinline]] void in_child() { spin(kShort); }

// A thread, and a child that works and then runs another program.
void family(char** program) {
  pthread_t thread{};
  require(pthread_create(&thread, nullptr, in_thread, nullptr) == 0);
  pthread_join(thread, nullptr);
  if (fork() == 0) {
    in_child();
    require(execv(program[0], program) == 0);
  }
  wait(nullptr);
}

// Only for x86-64: a function that keeps a frame pointer and counts its argument down.
[[gnu::noinline]] void generate_code(uid_t map_owner, bool names_it_last) {
  constexpr unsigned char kCode[] = {0x55, 0x48, 0x89, 0xE5, 0xFF, 0xCF, 0x75, 0xFC, 0x5D, 0xC3};
  void* const code =
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  require(code != MAP_FAILED);
  std::memcpy(code, kCode, sizeof kCode);
  for (const auto start = cpu_microseconds();
       names_it_last && cpu_microseconds() - start < 5 * kShort;) {
    enter_generated(1'000'000, code);
  }
  char path[64];
  std::snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* const map = std::fopen(path, "w");
  require(map != nullptr);
  if (map_owner != 0) require(fchown(fileno(map), map_owner, map_owner) == 0);
  std::fprintf(map, "not a line\n%lx %zx script: count down\n",
               reinterpret_cast<std::uintptr_t>(code), sizeof kCode);
  std::fclose(map);
  std::puts(path);
  for (const auto start = cpu_microseconds();
       !names_it_last && cpu_microseconds() - start < kShort;) {
    enter_generated(1'000'000, code);
  }
}

[[gnu::noinline]] void touch_pages(std::size_t count) {
  const auto page = static_cast<std::size_t>(getpagesize());
  void* const pages =
      mmap(nullptr, count * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise(pages, count * page, MADV_NOHUGEPAGE);
  std::printf("%p\n", pages);
  for (std::size_t at = 0; at < count; ++at) static_cast<volatile char*>(pages)[at * page] = 1;
}

[[gnu::noinline]] void write_to(volatile std::uint32_t& variable, long times) {
  for (long at = 0; at < times; ++at) variable = 1;
}

[[gnu::noinline]] void write_often(long times) {
  write_to(neighbour_counter, times);
  write_to(watched_counter, times);
}

void write_at(std::uintptr_t address) {
  void* const page = mmap(reinterpret_cast<void*>(address), 4096, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  require(page != MAP_FAILED);
  write_to(*static_cast<volatile std::uint32_t*>(page), 20);
}

}  // namespace work

int main(int count, char** words) {
  const std::string_view what = words[1];
  const long number = count > 2 ? std::strtol(words[2], nullptr, 0) : 0;
  if (what == "recurse") work::even(static_cast<int>(number));
  if (what == "inline") work::Box<long>::open(number);
  if (what == "local") work::use_local();
  if (what == "signal") work::interrupted();
  if (what == "family") work::family(words + 2);
  if (what == "generate") work::generate_code(static_cast<uid_t>(number), false);
  if (what == "generate-then-name") work::generate_code(0, true);
  if (what == "generate-name-and-hold") {
    work::generate_code(0, true);
    pause_for_test();
  }
  if (what == "touch") work::touch_pages(static_cast<std::size_t>(number));
  if (what == "write") work::write_often(number);
  if (what == "write-at") work::write_at(static_cast<std::uintptr_t>(number));
  if (what == "held-plugin") run_plugin(words[2], nullptr, /*pauses=*/true);
  for (int at = 2; what == "plugins" && at < count; ++at) run_plugin(words[at]);
  if (what == "held-write") {
    pause_for_test();
    work::write_often(number);
    pause_for_test();
  }
}
