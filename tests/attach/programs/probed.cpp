// Functions and USDT probes for --probe and --usdt. It runs the scenario that is its argument, or
// else each one that it reads, and then prints "done".
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the header's own name
#define _SDT_HAS_SEMAPHORES 1
#include <sched.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csetjmp>
#include <cstdint>
#include <cstdio>
#include <iostream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#ifdef __clang__
#define CALLED [[gnu::noinline]]
#else
#define CALLED [[gnu::noipa]]
#endif

// NOLINTBEGIN(misc-use-internal-linkage,misc-no-recursion): compilers change local functions more.
[[gnu::section(".probes")]] volatile unsigned short shop_order_semaphore = 0;
[[gnu::section(".probes")]] volatile unsigned short shop_paid_semaphore = 0;
volatile int sink = 0;

enum class Colour : std::int8_t { red = -1, green = 7 };
struct Pair {
  long first;
  long second;
};

namespace shop {

CALLED int price(int count, const char* item, Colour colour, bool is_gift, const void* basket,
                 std::uint16_t shelf, long seventh) {
  sink = static_cast<int>(colour) + (is_gift ? 1 : 0) + shelf + static_cast<int>(seventh) +
         (item != nullptr ? 1 : 0) + (basket != nullptr ? 1 : 0);
  return count * -3;
}

CALLED double discount(double rate, int items, Pair pair) {
  return rate * items + static_cast<double>(pair.first);
}

template <class Number>
CALLED Number twice(Number number) {
  return number + number;
}

}  // namespace shop

CALLED int depth_of(int levels) {
  if (levels == 0) return 0;
  sink = depth_of(levels - 1);
  return sink + 1;
}

CALLED int fails(int number) {
  if (number % 2 != 0) throw std::runtime_error("odd");
  return number;
}

CALLED int passes_on(int number) {
  sink = fails(number);
  return sink;
}

std::jmp_buf way_out;

CALLED int jumps(int number) {
  if (number % 2 != 0) std::longjmp(way_out, 1);  // NOLINT(cert-err52-cpp)
  return number;
}

CALLED void naps() {
  usleep(30'000);
  sink = 0;
}

CALLED void only_forwards() { naps(); }

CALLED int may_forward(int number) {
  if (number == 0) return sink;
  return depth_of(number);
}

CALLED int chooses(int number) {
  switch (number) {
    case 0:
      return sink + 10;
    case 1:
      return sink * 3 + 11;
    case 2:
      return sink * 5 + 12;
    case 3:
      return sink * 7 + 13;
    case 4:
      return sink * 9 + 14;
    case 5:
      return sink * 11 + 15;
    default:
      return -1;
  }
}

[[gnu::always_inline]] inline int always_inlined(int number) { return sink + number; }
[[gnu::always_inline, gnu::used]] inline int sometimes_inlined(int number) { return sink * number; }

CALLED int aligned(int number, const char* text) {
  alignas(64) std::array<volatile char, 64> room{};
  return number + *text + room[0];
}

CALLED int counts_down(Pair pair, int left) {
  while (left > 0) sink = left--;
  return static_cast<int>(pair.first) + left;
}

CALLED void adds_atomically(int* number) { __atomic_fetch_add(number, 1, __ATOMIC_SEQ_CST); }

std::array<ucontext_t, 3> fibers;

CALLED int yields(int fiber) {
  swapcontext(&fibers.at(static_cast<std::size_t>(fiber)), &fibers[2]);
  return fiber + 100;
}

CALLED void handle(int id) {
  if (id == 7) naps();
  sink = id;
}
// NOLINTEND(misc-use-internal-linkage,misc-no-recursion)

namespace {

void run_fibers() {
  std::vector<std::vector<char>> stacks(2, std::vector<char>(1 << 16));
  for (std::size_t at = 0; at < 2; ++at) {
    getcontext(&fibers.at(at));
    fibers.at(at).uc_stack = {stacks[at].data(), 0, stacks[at].size()};
    fibers.at(at).uc_link = &fibers[2];
    makecontext(
        &fibers.at(at), at == 0 ? +[] { sink = yields(0); } : +[] { sink = yields(1); }, 0);
  }
  for (std::size_t turn = 0; turn < 4; ++turn) swapcontext(&fibers[2], &fibers.at(turn % 2));
}

CALLED void try_to_jump(int number) {
  if (setjmp(way_out) == 0) sink = jumps(number);  // NOLINT(cert-err52-cpp)
}

void leap() {
  for (int number = 0; number < 4; ++number) {
    try {
      sink = passes_on(number);
    } catch (const std::runtime_error&) {
      std::puts("caught");
    }
  }
  for (int number = 0; number < 4; ++number) try_to_jump(number);
}

// They take turns on one CPU, and end one after another.
void fork_children() {
  cpu_set_t cpus{};
  CPU_SET(static_cast<std::size_t>(sched_getcpu()), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);
  for (int child = 1; child <= 8; ++child) {
    if (fork() != 0) continue;
    for (int call = 0; call < 5 * child; ++call) {
      handle(0);
      sched_yield();
    }
    _exit(0);
  }
  while (wait(nullptr) > 0) {
  }
}

void order() {
  for (int number = -1; number < 2; ++number) {
    const std::string item = "item " + std::to_string(number);
    // NOLINTBEGIN: these macros are written for C.
    if (shop_order_semaphore != 0) STAP_PROBE3(shop, order, number, item.c_str(), 42);
    usleep(1000);
    STAP_PROBE1(shop, paid, number);
    // NOLINTEND
  }
}

void run(const std::string& scenario) {
  if (scenario == "values") {
    sink = shop::price(5, "tea \"green\"", Colour::red, true, &way_out, 65535, -77);
    sink = shop::price(-2, nullptr, Colour::green, false, nullptr, 1, 1L << 40);
    sink = shop::price(0, std::string(5000, 'x').c_str(), Colour::green, false, nullptr, 1, 0);
    sink = static_cast<int>(shop::discount(0.25, 8, {1, 2}) + shop::twice(1.5)) + shop::twice(2);
  }
  if (scenario == "prologues") sink = aligned(42, "hi") + counts_down({1, 2}, 3);
  if (scenario == "recursion") sink = depth_of(200);
  if (scenario == "leaps") leap();
  if (scenario == "forks") fork_children();
  if (scenario == "fibers") run_fibers();
  if (scenario == "shapes") {
    only_forwards();
    for (int number = 0; number < 2; ++number) sink = may_forward(number);
    for (int number = 0; number < 7; ++number) {
      sink = 0;
      sink = chooses(number);
    }
    sink = always_inlined(1) + sometimes_inlined(2);
  }
  if (scenario == "threads") {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) thread = std::jthread([] { sink = depth_of(249); });
  }
  for (int id = 0; scenario == "requests" && id < 20; ++id) handle(id);
  for (int id = 100; scenario == "hot" && id < 20'100; ++id) handle(id);
  for (int round = 0; scenario == "long" && round < 1000; ++round) handle(round % 40);
  if (scenario == "orders") order();
  std::cout << "done " << shop_order_semaphore << '\n' << std::flush;
}

}  // namespace

int main(int count, char** words) {
  if (count > 1) return run(words[1]), 0;
  std::cout << "ready\n" << std::flush;
  for (std::string line; std::getline(std::cin, line);) run(line);
}
