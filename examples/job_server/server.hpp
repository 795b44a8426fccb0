#pragma once

#include <atomic>
#include <cstdint>
#include <semaphore>
#include <thread>
#include <vector>

#include "job_queue.hpp"
#include "ledger.hpp"

// Prices orders on a pool of workers, while one more thread does the housekeeping.
class Server {
 public:
  explicit Server(unsigned threads);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  // Finishes the jobs that were submitted.
  ~Server();

  void submit(const Job& job);

 private:
  void work(unsigned number);
  void run(const Job& job);
  void keep_house();

  JobQueue queue_;
  Ledger ledger_;
  std::counting_semaphore<> housekeeping_due_{0};
  std::atomic<bool> stopping_{false};
  std::vector<std::thread> workers_;
  std::thread housekeeper_;
};
