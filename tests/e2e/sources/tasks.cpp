// Scoped contexts in fibers and coroutines, with and without tasks. `tasks NAME` runs one scenario.
// Each event has a field `own`: the value of the context `request` that is rightly its own.
#include <sys/mman.h>
#include <ucontext.h>

#include <coroutine>
#include <csetjmp>
#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include <lookback/lookback.hpp>

namespace {

void note(const char* own) { LOOKBACK_EVENT("note", "own", own); }

// Far below the caller's frame.
[[gnu::noinline]] void note_deep(const char* own) {
  char room[20'000];
  note(own);
  asm volatile("" : : "r"(room) : "memory");
}

void on_thread(const std::function<void()>& work) { std::thread(work).join(); }

class Fiber {
 public:
  static constexpr std::size_t kStack = 1 << 17;

  Fiber(void* stack, const char* request) : request_(request) {
    getcontext(&self_);
    self_.uc_stack = {stack, 0, kStack};
    self_.uc_link = &home_;
    makecontext(&self_, run, 0);
  }

  void resume() {
    starting = this;
    swapcontext(&home_, &self_);
  }

 private:
  static void run() {
    Fiber& fiber = *starting;
    note_deep(nullptr);
    LOOKBACK_CONTEXT("request", fiber.request_);
    swapcontext(&fiber.self_, &fiber.home_);
    note(fiber.request_);
    note_deep(fiber.request_);
  }

  static inline Fiber* starting;
  const char* request_;
  ucontext_t self_{};
  ucontext_t home_{};
};

char* map_stacks() {
  return static_cast<char*>(
      mmap(nullptr, 2 * Fiber::kStack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

void interleave(char* stacks) {
  Fiber a(stacks + Fiber::kStack, "a");
  Fiber b(stacks, "b");
  for (Fiber* const fiber : {&a, &b, &a, &b}) {
    fiber->resume();
    note(nullptr);
  }
}

// The scope begins on one thread and ends on another, and must leave nothing on either.
void migrate() {
  char* const stack = map_stacks();
  Fiber a(stack, "a");
  a.resume();
  on_thread([&] {
    LOOKBACK_CONTEXT("request", "host");
    a.resume();
    note("host");
  });
  note(nullptr);
}

struct Coroutine {
  struct promise_type {  // NOLINT(readability-identifier-naming)
    Coroutine get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this)};
    }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };

  void resume() const { handle.resume(); }

  std::coroutine_handle<> handle;
};

[[gnu::noinline]] Coroutine serve(const char* request) {
  LOOKBACK_CONTEXT("request", request);
  co_await std::suspend_always{};
  note(request);
  note_deep(request);
}

template <class Work>
void resume_in_turn(Work& a, Work& b, bool with_tasks) {
  const lookback::Task tasks[2];
  const auto resume = [&](Work& work) {
    {
      LOOKBACK_TASK(with_tasks ? tasks[&work == &b].handle() : nullptr);
      work.resume();
    }
    note(nullptr);
  };
  resume(a);
  resume(b);
  on_thread([&] { resume(a); });
  resume(b);
}

void coroutines(bool with_tasks) {
  Coroutine a = serve("a");
  Coroutine b = serve("b");
  resume_in_turn(a, b, with_tasks);
}

void fibers_with_tasks() {
  char* const stacks = map_stacks();
  Fiber a(stacks + Fiber::kStack, "a");
  Fiber b(stacks, "b");
  resume_in_turn(a, b, true);
}

void jobs() {
  std::function<void()> job;
  {
    LOOKBACK_CONTEXT("request", std::string("queued"));
    job = [task = lookback::Task()] {
      LOOKBACK_TASK(task);
      note("queued");
      {
        LOOKBACK_CONTEXT("request", "inner");
        on_thread([&] {
          LOOKBACK_TASK(task);
          note("queued");
        });
        note("inner");
      }
      note_deep("queued");
    };
  }
  note(nullptr);
  on_thread([copy = job] {
    LOOKBACK_CONTEXT("request", "worker");
    copy();
    note("worker");
  });
}

std::jmp_buf landing;

[[gnu::noinline]] void jump_out() {
  LOOKBACK_CONTEXT("request", "abandoned");
  std::longjmp(landing, 1);
}

// No fibers, and so nothing may be left out.
void plain() {
  {
    LOOKBACK_CONTEXT("request", "plain");
    note_deep("plain");
    const stack_t stack{map_stacks(), 0, Fiber::kStack};
    sigaltstack(&stack, nullptr);
    struct sigaction action {};
    action.sa_handler = [](int) { note("plain"); };
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGUSR1, &action, nullptr);
    raise(SIGUSR1);
    if (setjmp(landing) == 0) jump_out();
  }
  note(nullptr);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const std::map<std::string, std::function<void()>> scenarios{
      {"fibers", [] { interleave(map_stacks()); }},
      {"fibers_on_thread", [] { on_thread([] { interleave(map_stacks()); }); }},
      {"migrate", migrate},
      {"coroutines", [] { coroutines(false); }},
      {"coroutines_with_tasks", [] { coroutines(true); }},
      {"fibers_with_tasks", fibers_with_tasks},
      {"jobs", jobs},
      {"plain", plain},
      {"plain_on_thread", [] { on_thread(plain); }}};
  scenarios.at(arguments[1])();
}
