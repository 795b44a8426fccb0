// Requests that pass from thread to thread, of which number 20 stalls. Each scenario then prints
// "ready" and waits to be killed.
// usage: chains SCENARIO
#include <fcntl.h>
#include <semaphore.h>
#include <ucontext.h>

#include <coroutine>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "pool.hpp"

std::mutex ledger_mutex;

namespace {

constexpr int kRequests = 30;
constexpr int kSlow = 20;

[[gnu::noinline]] void parse(int number) {
  LOOKBACK_SPAN("parse");
  spin(number == kSlow ? kStall.count() : 100);
}

// `start` calls its second argument when the request has ended.
void one_by_one(const std::function<void(int, const std::function<void()>&)>& start) {
  for (int number = 0; number < kRequests; ++number) {
    Signal ended;
    LOOKBACK_BEGIN("request", number, "n", number);
    start(number, [&ended, number] {
      LOOKBACK_END("request", number);
      ended.give();
    });
    ended.take();
    usleep(3000);
  }
}

// The worker is in the fsync of an earlier request.
void queue(bool has_macro) {
  static Pool worker("worker");
  Signal ended;
  for (int number = 0; number < kRequests; ++number) {
    LOOKBACK_BEGIN("request", number, "n", number);
    worker.post([&ended, number, has_macro] {
      const auto work = [number] {
        if (number == kSlow - 1) write_journal(kStall);
        LOOKBACK_END("request", number);
      };
      if (has_macro) {
        LOOKBACK_RESUME("request", number);
        work();
      } else {
        work();
      }
      ended.give();
    });
    if (number == kSlow) ended.take();
    if (number != kSlow - 1) ended.take();
    usleep(3000);
  }
}

void stages(bool has_macro) {
  static Pool parser("parser");
  static Pool replier("replier");
  one_by_one([has_macro](int number, const auto& end) {
    parser.post([=] {
      if (has_macro) {
        LOOKBACK_RESUME("request", number);
        parse(number);
      } else {
        parse(number);
      }
      replier.post(end);
    });
  });
}

[[gnu::noinline]] void rebuild_ledger(Signal& has_lock) {
  const std::scoped_lock lock(ledger_mutex);
  has_lock.give();
  write_journal(kStall);
}

[[gnu::noinline]] void post_entry() { const std::scoped_lock lock(ledger_mutex); }

void future() {
  static Pool worker("worker");
  static Pool holder("holder");
  static Signal has_lock;
  for (int number = 0; number < kRequests; ++number) {
    if (number == kSlow) {
      holder.post([] { rebuild_ledger(has_lock); });
      has_lock.take();
    }
    LOOKBACK_SPAN("request", "n", number);
    const auto task = std::make_shared<std::packaged_task<void()>>(post_entry);
    auto result = task->get_future();
    worker.post([task] { (*task)(); });
    result.get();
  }
}

[[gnu::noinline]] void later_work() { usleep(300'000); }

// One condition serves all jobs. Either another thread broadcasts for jobs of its own, or the
// waiter can't get the mutex back after the signal.
void shared_condition(bool has_rival) {
  static Pool mine("mine");
  static Pool other("other");
  static std::condition_variable has_changed;
  static bool is_done;
  LOOKBACK_SPAN("request", "n", kSlow);
  std::unique_lock lock(ledger_mutex);
  mine.post([has_rival] {
    static Signal has_lock;
    write_journal(has_rival ? kStall : 15ms);
    std::unique_lock own(ledger_mutex);
    is_done = true;
    own.unlock();
    if (!has_rival) {
      other.post([] {
        const std::scoped_lock held(ledger_mutex);
        has_lock.give();
        usleep(200'000);
      });
      has_lock.take();
    }
    has_changed.notify_all();
    later_work();
  });
  for (int count = 0; has_rival && count < 2; ++count) {
    other.post([] {
      usleep(80'000);
      has_changed.notify_all();
    });
  }
  has_changed.wait(lock, [] { return is_done; });
}

// Each of ten threads waits for the next.
void pass_down(int depth) {
  if (depth == 10) return write_journal(kStall);
  std::thread([depth] {
    pthread_setname_np(pthread_self(), ("level" + std::to_string(depth + 1)).c_str());
    pass_down(depth + 1);
  }).join();
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): the compiler calls them on objects
struct Job {
  struct promise_type {
    Job get_return_object() { return {}; }
    std::suspend_never initial_suspend() { return {}; }
    std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() { std::abort(); }
  };
};

struct MoveTo {
  [[nodiscard]] bool await_ready() const { return false; }
  void await_suspend(std::coroutine_handle<> coroutine) const {
    pool->post([coroutine, id = number, is_marked = has_macro] {
      if (!is_marked) return coroutine.resume();
      LOOKBACK_RESUME("request", id);
      coroutine.resume();
    });
  }
  void await_resume() const {}

  Pool* pool;
  int number;
  bool has_macro = true;
};
// NOLINTEND(readability-convert-member-functions-to-static)

Job handle(Pool& parser, Pool& replier, int number, std::function<void()> end) {
  co_await MoveTo{&parser, number};
  parse(number);
  co_await MoveTo{&replier, number};
  end();
}

// The scope is begun on one thread, and the work is done on another.
Job handle_carelessly(Pool& parser, int number, std::function<void()> end) {
  LOOKBACK_RESUME("request", number);
  co_await MoveTo{&parser, number, false};
  parse(number);
  end();
}

// Two fibers take turns on one thread, and the other one is slow.
void fibers() {
  static ucontext_t scheduler;
  static ucontext_t contexts[2];
  static int current;
  std::vector<char> stacks(std::size_t{2} << 18);
  for (int at = 0; at < 2; ++at) {
    getcontext(&contexts[at]);
    contexts[at].uc_stack = {&stacks[static_cast<std::size_t>(at) << 18], 0, std::size_t{1} << 18};
    contexts[at].uc_link = &scheduler;
    makecontext(
        &contexts[at],
        [] {
          const int own = current;
          LOOKBACK_BEGIN("request", own, "n", own == 0 ? 0 : kSlow);
          swapcontext(&contexts[own], &scheduler);
          parse(own == 0 ? kSlow : 0);
          LOOKBACK_END("request", own);
        },
        0);
  }
  for (int turn = 0; turn < 4; ++turn) {
    current = turn % 2;
    LOOKBACK_RESUME("request", current);
    swapcontext(&scheduler, &contexts[current]);
  }
}

// Of 1,000 requests, the ten with 100 items or more wait for the ledger.
void ledger(bool has_stalls) {
  static Pool holder("holder");
  static Signal has_lock;
  for (int number = 0; number < 1000; ++number) {
    const bool is_large = has_stalls && number % 100 == 57;
    if (is_large) {
      holder.post([] {
        const std::scoped_lock lock(ledger_mutex);
        has_lock.give();
        usleep(60'000);
      });
      has_lock.take();
    }
    LOOKBACK_SPAN("request", "items", is_large ? 100 + number / 100 : number * 37 % 90, "shop",
                  number % 3 == 0 ? "north" : "south");
    post_entry();
  }
}

}  // namespace

int main(int count, char** arguments) {
  static Pool parser("parser");
  static Pool replier("replier");
  const std::map<std::string, std::function<void()>> scenarios{
      {"queue", [] { queue(true); }},
      {"queue-unmarked", [] { queue(false); }},
      {"stages", [] { stages(true); }},
      {"stages-unmarked", [] { stages(false); }},
      {"future", future},
      {"long",
       [] {
         LOOKBACK_SPAN("request", "n", kSlow);
         pass_down(0);
       }},
      {"coroutines",
       [] {
         one_by_one([](int number, const auto& end) { handle(parser, replier, number, end); });
       }},
      {"suspended",
       [] {
         one_by_one([](int number, const auto& end) { handle_carelessly(parser, number, end); });
       }},
      {"fibers", fibers},
      {"broadcasts", [] { shared_condition(true); }},
      {"relock", [] { shared_condition(false); }},
      {"ledger", [] { ledger(true); }},
      {"healthy", [] { ledger(false); }},
  };
  require(count == 2);
  scenarios.at(arguments[1])();
  wait_to_be_killed();
}
