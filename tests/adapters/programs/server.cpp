// Does what each line of its input says, and then prints "done".
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>

#include <lookback/lookback.hpp>

std::mutex ledger_mutex;

namespace {

[[gnu::noinline]] void flush_ledger() { usleep(80'000); }

[[gnu::noinline]] void burn() {
  for (volatile int step = 0; step < 1'000'000;) step = step + 1;
}

void serve(const std::string& how) {
  LOOKBACK_SPAN("request", "how", how);
  {
    LOOKBACK_SPAN("parse");
    LOOKBACK_LOG(debug, "parsed {}", how);
  }
  LOOKBACK_SPAN("save");
  if (how == "slow") flush_ledger();
  if (how == "burn") burn();
  if (how == "hang") const std::scoped_lock lock(ledger_mutex);
  if (how == "crash") raise(SIGSEGV);
}

}  // namespace

int main() {
  for (int count = 0; count < 20; ++count) serve("quick");
  std::cout << "ready" << std::endl;
  for (std::string line; std::getline(std::cin, line); std::cout << "done" << std::endl) {
    if (line == "busy") {
      ledger_mutex.lock();
      std::thread(serve, "hang").detach();
      std::thread([] {
        for (;;) serve("burn");
      }).detach();
    } else if (line == "flood") {
      LOOKBACK_SPAN("flood");
      for (int count = 0; count < 100'000; ++count) serve("quick");
    } else if (line == "traced") {
      LOOKBACK_TRACE("00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01");
      serve("quick");
      serve("slow");
    } else {
      serve(line);
    }
  }
}
