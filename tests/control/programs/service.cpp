// A long-running program that does what each line of its input says, and answers with one line.
#include <dlfcn.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

#include <lookback/lookback.hpp>

#include "e2e/programs/tick.hpp"

namespace {

// A site that is off evaluates nothing, so `n` counts the ticks that were written.
void write_tick(std::uint32_t writer, std::uint64_t& n) {
  const std::uint64_t mine = n;
  LOOKBACK_EVENT("tick", "writer", writer, "n", n++, "check", tick::check_of(writer, mine), "text",
                 tick::text_of(mine));
}

void write_queries(std::uint64_t count) {
  LOOKBACK_CONTEXT("tenant", "acme");
  for (std::uint64_t rows = 0; rows < count; ++rows) {
    LOOKBACK_EVENT("db.query", "table", rows % 2 == 0 ? "users" : "orders", "rows", rows);
  }
}

// Each query has a stack of another depth.
[[gnu::noinline]] void descend(std::uint64_t levels) {
  if (levels == 0) return;
  write_queries(1);
  descend(levels - 1);
  write_queries(1);
}

void reach_each_site() {
  write_queries(1);
  LOOKBACK_EVENT_AT(trace, "db.row");
  LOOKBACK_EVENT_AT(debug, "cache.miss");
  LOOKBACK_EVENT("audit.login");
  LOOKBACK_LOG(warn, "retry {}", 1);
}

void load_plugin(const std::string& path) {
  void* const plugin = dlopen(path.c_str(), RTLD_NOW);
  if (plugin == nullptr) std::abort();
  reinterpret_cast<void (*)()>(dlsym(plugin, "reach_sites"))();
}

class Flood {
 public:
  void start(std::uint64_t threads) {
    is_over_ = false;
    for (std::uint64_t index = 0; index < threads; ++index) {
      threads_.emplace_back([this, writer = ++writers_] {
        std::uint64_t n = 0;
        while (!is_over_.load(std::memory_order_relaxed)) write_tick(writer, n);
        written_ += n;
      });
    }
  }

  std::uint64_t stop() {
    is_over_ = true;
    for (std::thread& thread : threads_) thread.join();
    threads_.clear();
    return written_;
  }

 private:
  std::atomic<bool> is_over_{false};
  std::atomic<std::uint64_t> written_{0};
  std::uint32_t writers_ = 0;
  std::vector<std::thread> threads_;
};

}  // namespace

int main(int /*count*/, char** words) {
  // Lets a test's gdb, which is not this program's parent, save its core.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  lookback::start();
  std::cout << "ready" << std::endl;
  Flood flood;
  std::uint64_t ticks = 0;
  // One letter at a time, so that an exec loses no input.
  setvbuf(stdin, nullptr, _IONBF, 0);
  for (std::string line; std::getline(std::cin, line);) {
    const std::string verb = line.substr(0, line.find(' '));
    const std::string argument = line.substr(line.find(' ') + 1);
    const std::uint64_t number = std::strtoull(argument.c_str(), nullptr, 10);
    std::uint64_t answer = 0;
    if (verb == "ticks") {
      for (std::uint64_t done = 0; done < number; ++done) write_tick(0, ticks);
      answer = ticks;
    }
    if (verb == "queries") write_queries(number);
    if (verb == "descend") descend(number);
    if (verb == "sites") reach_each_site();
    if (verb == "text") LOOKBACK_EVENT("text", "text", std::string(number, 'x'));
    if (verb == "alarm") LOOKBACK_EVENT("alarm", "code", number);
    if (verb == "begin")
      LOOKBACK_BEGIN("order", number, "customer", number % 2 == 0 ? "birch" : "alder");
    if (verb == "end") LOOKBACK_END("order", number);
    if (verb == "load") load_plugin(argument);
    if (verb == "flood") flood.start(number);
    if (verb == "calm") answer = flood.stop() + ticks;
    if (verb == "exec") execv(words[0], words);
    if (verb == "abort") std::abort();
    std::cout << answer << std::endl;
  }
  flood.stop();
}
