// The shop's store: it keeps orders in SQLite, with a thread for each connection. Now and then a
// very large order sets off a stocktake, which holds the ledger for a long time.
//
// usage: shop_store SOCKET     The database is SOCKET.db. It prints "ready" once it listens.
#include <pthread.h>
#include <sqlite3.h>
#include <unistd.h>

#include <mutex>
#include <string>
#include <thread>

#include <lookback/lookback.hpp>

#include "wire.hpp"

std::mutex ledger_mutex;

namespace {

constexpr std::uint32_t kLargeOrder = 100;

sqlite3* ledger;

void execute(const std::string& sql) {
  if (sqlite3_exec(ledger, sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK) return;
  std::fprintf(stderr, "shop_store: %s\n", sqlite3_errmsg(ledger));
  std::_Exit(1);
}

[[gnu::noinline]] void take_stock() {
  LOOKBACK_SPAN("stocktake");
  execute(
      "WITH RECURSIVE shelf(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM shelf LIMIT 300000) "
      "SELECT sum(n) FROM shelf");
}

[[gnu::noinline]] void book(const Order& order) {
  LOOKBACK_SPAN("book", "order", order.number);
  const std::scoped_lock lock(ledger_mutex);
  execute("REPLACE INTO orders VALUES (" + std::to_string(order.number % 10'000) + ", " +
          std::to_string(order.items) + ")");
  if (order.items >= kLargeOrder) take_stock();
}

void serve(int connection) {
  pthread_setname_np(pthread_self(), "clerk");
  for (Order order{}; receive_order(connection, order);) {
    LOOKBACK_TRACE(order.traceparent);
    book(order);
    send_order(connection, order);
  }
  close(connection);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 2) {
    std::fputs("usage: shop_store SOCKET\n", stderr);
    return 2;
  }
  const std::string path = arguments[1];
  const int listener = socket_at(path, bind);
  check(listen(listener, SOMAXCONN) == 0, "listen");
  sqlite3_open((path + ".db").c_str(), &ledger);
  execute(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
      "CREATE TABLE IF NOT EXISTS orders (number INTEGER PRIMARY KEY, items INTEGER)");
  std::puts("ready");
  std::fflush(stdout);
  for (;;) {
    const int connection = accept(listener, nullptr, nullptr);
    check(connection >= 0, "accept");
    std::thread(serve, connection).detach();
  }
}
