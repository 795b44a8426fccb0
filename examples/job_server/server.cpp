#include "server.hpp"

#include <pthread.h>

#include <string>

#include <lookback/lookback.hpp>

namespace {

constexpr std::uint64_t kJobsPerCompaction = 5000;

// Every record carries its thread's name, so name a thread before it records.
void name_this_thread(const std::string& name) { pthread_setname_np(pthread_self(), name.c_str()); }

// A few microseconds of arithmetic.
std::uint64_t price_of(const Job& job) {
  LOOKBACK_SPAN("job.price");
  std::uint64_t state = job.id;
  std::uint64_t total = 0;
  for (std::uint32_t item = 0; item < job.items; ++item) {
    for (int round = 0; round < 100; ++round) state = (state ^ (state >> 29)) * 0x9E3779B1 + 1;
    const std::uint64_t cents = state % 10000;
    // Detail from an inner loop belongs at the trace level, where it costs one untaken branch
    // until somebody asks for it: LOOKBACK_ENABLE=job.item.
    LOOKBACK_EVENT_AT(trace, "job.item", "item", item, "cents", cents);
    total += cents;
  }
  return total;
}

}  // namespace

Server::Server(unsigned threads) : housekeeper_(&Server::keep_house, this) {
  for (unsigned number = 0; number < threads; ++number) {
    workers_.emplace_back(&Server::work, this, number);
  }
}

Server::~Server() {
  queue_.close();
  for (std::thread& worker : workers_) worker.join();
  stopping_ = true;
  housekeeping_due_.release();
  housekeeper_.join();
}

void Server::submit(const Job& job) { queue_.push(job); }

void Server::work(unsigned number) {
  name_this_thread("worker-" + std::to_string(number));
  while (const auto job = queue_.pop()) run(*job);
}

void Server::run(const Job& job) {
  // One span around each unit of work, with the fields that one would search for.
  LOOKBACK_SPAN("job", "id", job.id, "customer", job.customer, "items", job.items);
  if (job.items == 0) {
    // The arguments are stored as they are. Whoever reads the record formats it.
    LOOKBACK_LOG(warn, "job {} from {} is empty", job.id, job.customer);
  } else {
    const std::uint64_t cents = price_of(job);
    if (job.items >= kLargeOrder) ledger_.add(job.id, cents);
    // An event is an instant: a decision, a result, a change of state.
    LOOKBACK_EVENT("job.priced", "id", job.id, "cents", cents);
  }
  if (job.id % kJobsPerCompaction == kJobsPerCompaction / 2) housekeeping_due_.release();
}

void Server::keep_house() {
  name_this_thread("housekeeper");
  for (housekeeping_due_.acquire(); !stopping_; housekeeping_due_.acquire()) ledger_.compact();
}
