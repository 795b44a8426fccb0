// Uses every macro, in every kind of place. Each variable is used only by a site.
#include <pthread.h>

#include <csetjmp>

#include "everywhere.hpp"

#if __cplusplus >= 202002L
#include <coroutine>
#endif

namespace {

enum class Colour { red, green };

#if __cplusplus >= 202002L
struct Task {
  struct promise_type {
    Task get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

Task in_coroutine(int id) {
  LOOKBACK_BEGIN("request", id);
  co_await std::suspend_always{};
  LOOKBACK_SPAN("resumed");
  LOOKBACK_END("request", id, "colour", Colour::green);
}

void make_request() { in_coroutine(7).handle.resume(); }
#else
void make_request() {
  LOOKBACK_BEGIN("request", 7);
  LOOKBACK_SPAN("resumed");
  LOOKBACK_END("request", 7, "colour", Colour::green);
}
#endif

void beside_setjmp() {
  static std::jmp_buf landing;
  LOOKBACK_SPAN("span");
  if (setjmp(landing) == 0) std::longjmp(landing, 1);
}

void* on_thread(void* unused) {
  for (int n = 0; n < 2000; ++n) {
    LOOKBACK_CONTEXT("n", n);
    LOOKBACK_EVENT("busy", "text", "some text");
  }
  for (int n = 0; n < 2000; ++n) LOOKBACK_EVENT("busy", "n", n);
  return unused;
}

}  // namespace

int main(int count, char** arguments) {
  lookback::Options options;
  options.size = 64 << 10;
  lookback::start(options);
  in_inline_function(1);
  in_template(1);
  in_template("text");
  const Widget widget(1);
  [](auto value) { LOOKBACK_EVENT("same", "lambda", value, "more", true); }(0.5);
  in_second_file();
  make_request();
  beside_setjmp();

  const char* const name = arguments[0];
  const short numbers[] = {1, 2};
  if (count > 1)
    LOOKBACK_EVENT("unreached");
  else
    LOOKBACK_COUNTER("count", count);
  LOOKBACK_LOG(info, "{} {}", name, numbers);
  LOOKBACK_PRINTF(info, "%d", count);

  pthread_t threads[3];
  for (pthread_t& thread : threads) pthread_create(&thread, nullptr, on_thread, nullptr);
  const int saved = lookback::snapshot("saved.buf");
  for (const pthread_t thread : threads) pthread_join(thread, nullptr);
  return saved;
}
