// A job server with a flaw: about one job in 5,000 takes a thousand times longer than the rest.
// There is no set-up for Lookback here or anywhere else. The first call site reached does it.
#include <array>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <random>
#include <string_view>
#include <thread>

#include <lookback/lookback.hpp>

#include "options.hpp"
#include "server.hpp"

namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

Job make_job(std::uint64_t id, std::uint32_t most_items, std::minstd_rand& random) {
  static constexpr std::array<std::string_view, 4> kCustomers{"alder", "birch", "cedar", "damson"};
  const bool large = id % 100 == 50;
  return {.id = id,
          .customer = kCustomers[random() % kCustomers.size()],
          .items = large ? kLargeOrder : static_cast<std::uint32_t>(random() % most_items)};
}

// Plays the server's clients, and returns the number of jobs they sent.
std::uint64_t submit_jobs(Server& server, const Options& options) {
  std::minstd_rand random;  // the same jobs in every run
  const auto start = Clock::now();
  std::uint64_t sent = 0;
  while (options.jobs == 0 || sent < options.jobs) {
    if (options.rate != 0) {
      const Seconds due(static_cast<double>(sent) / static_cast<double>(options.rate));
      std::this_thread::sleep_until(start + due);
    }
    if (options.seconds != 0 && Clock::now() - start >= Seconds(options.seconds)) break;
    server.submit(make_job(++sent, options.items, random));
  }
  return sent;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "--help") {
    std::cout << kUsage;
    return 0;
  }
  const auto options = parse_options({argv + 1, argv + argc});
  if (!options) return 2;

  LOOKBACK_LOG(info, "starting {} workers for {} jobs a second", options->threads, options->rate);
  std::uint64_t jobs = 0;
  {
    Server server(options->threads);
    jobs = submit_jobs(server, *options);
  }
  LOOKBACK_LOG(info, "finished {} jobs", jobs);
  std::cout << jobs << " jobs done\n";
}
