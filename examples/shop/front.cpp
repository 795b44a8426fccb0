// The shop's front end: one thread takes orders, and a pool of workers passes them to the store.
//
// usage: shop_front SOCKET     It prints "done" after 3,000 orders, and then waits to be ended.
#include <pthread.h>
#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <latch>
#include <mutex>
#include <random>
#include <thread>

#include <lookback/lookback.hpp>

#include "wire.hpp"

namespace {

constexpr std::uint32_t kOrders = 3000;
constexpr int kWorkers = 3;

std::mutex queue_mutex;
std::condition_variable has_orders;
std::deque<Order> queue;
std::latch unfinished(kOrders);

Order next_order() {
  std::unique_lock lock(queue_mutex);
  has_orders.wait(lock, [] { return !queue.empty(); });
  const Order order = queue.front();
  queue.pop_front();
  return order;
}

[[gnu::noinline]] void call_store(int store, Order order) {
  LOOKBACK_TRACE("");
  const auto header = lookback::traceparent();
  std::memcpy(order.traceparent, header.c_str(), header.size() + 1);
  check(send_order(store, order) && receive_order(store, order), "the store");
}

void work(int store) {
  pthread_setname_np(pthread_self(), "worker");
  for (;;) {
    const Order order = next_order();
    LOOKBACK_RESUME("order", order.number);
    call_store(store, order);
    LOOKBACK_END("order", order.number);
    unfinished.count_down();
  }
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) {
    std::fputs("usage: shop_front SOCKET\n", stderr);
    return 2;
  }
  for (int worker = 0; worker < kWorkers; ++worker)
    std::thread(work, socket_at(arguments[1], connect)).detach();
  std::minstd_rand random;  // every run has the same orders
  for (std::uint32_t number = 1; number <= kOrders; ++number) {
    const Order order{
        number, number == 2000 ? 250 : static_cast<std::uint32_t>(1 + random() % 9), {}};
    LOOKBACK_BEGIN("order", number, "number", number, "items", order.items);
    {
      const std::scoped_lock lock(queue_mutex);
      queue.push_back(order);
    }
    has_orders.notify_one();
    usleep(500);
  }
  unfinished.wait();
  std::puts("done");
  std::fflush(stdout);
  pause();
}
