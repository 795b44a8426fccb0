// Writes one of everything that a buffer can hold, and dies. `store` keeps what it leaves.
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <thread>

#include <lookback/lookback.hpp>

extern "C" int count_odd(int end);

namespace {

enum class Colour { red, green };

struct Point {
  int x;
  double y;
};

}  // namespace

template <>
struct lookback::Traits<Point> {
  // NOLINTNEXTLINE(readability-identifier-naming): the library's name
  static constexpr const char* keys[] = {"x", "y"};
  static auto value(const Point& point) { return lookback::values(point.x, point.y); }
};

namespace {

void record_values() {
  const short numbers[] = {-1, 2};
  const char* const none = nullptr;
  LOOKBACK_EVENT("values", "u8", std::uint8_t{255}, "i64", INT64_MIN, "f32", 0.5F, "f64", 0.1,
                 "yes", true, "colour", Colour::green, "pointer", reinterpret_cast<void*>(0x10),
                 "wait", std::chrono::milliseconds(3), "text", "größe\n", "null", none, "bytes",
                 lookback::bytes("\1\2", 2), "array", numbers, "point", (Point{-4, 0.25}));
  LOOKBACK_EVENT("cut", "text", std::string(2000, 'x'));
}

void record_kinds() {
  LOOKBACK_CONTEXT("tenant", "acme");
  LOOKBACK_SPAN("span", "n", 1);
  LOOKBACK_COUNTER("counter", 3);
  LOOKBACK_BEGIN("request", 7, "path", "/");
  std::thread([] { LOOKBACK_END("request", 7, "status", 200); }).join();
  LOOKBACK_LOG(warn, "{} of {:x}", 1, 255);
  LOOKBACK_PRINTF(error, "%d of %s", 1, "two");
}

// In a task, contexts are stored only when they change.
void record_request() {
  const lookback::Task task;
  LOOKBACK_TASK(task);
  LOOKBACK_TRACE("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01");
  LOOKBACK_BEGIN("order", 8);
  LOOKBACK_RESUME("order", 8);
  int ends[2];
  if (pipe(ends) != 0) std::abort();
  std::thread writer([&ends, header = lookback::traceparent()] {
    usleep(5000);
    if (write(ends[1], header.data(), 1) != 1) std::abort();
  });
  char byte = 0;
  if (read(ends[0], &byte, 1) != 1) std::abort();
  writer.join();
  LOOKBACK_END("order", 8);
}

[[gnu::noinline]] void keep_busy() {
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
  while (std::chrono::steady_clock::now() < end) continue;
}

}  // namespace

int main() {
  lookback::start({.size = 32 << 10,
                   .channels = {{.name = "shared",
                                 .events = "shared",
                                 .size = 16 << 10,
                                 .lanes = lookback::Lanes::global,
                                 .context = "errno"},
                                {.name = "flood", .events = "flood", .size = 16 << 10}}});
  record_values();
  record_kinds();
  record_request();
  count_odd(3);
  for (int n = 0; n < 2; ++n) LOOKBACK_UNTIMED("untimed", "n", n);
  for (int n = 0; n < 2; ++n) LOOKBACK_EVENT("shared", "n", n);
  for (int n = 0; n < 30; ++n) LOOKBACK_EVENT("flood", "n", n, "filler", std::string(900, '\0'));
  keep_busy();
  std::raise(SIGKILL);
}
