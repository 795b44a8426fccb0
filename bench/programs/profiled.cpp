// What the profiler's rows measure. It is not linked with Lookback.
//
//   work ROUNDS    prints the milliseconds that a fixed amount of ordinary C++ took
//   locks PAIRS    prints the nanoseconds of one uncontended lock and unlock
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Words = std::vector<std::string>;

[[gnu::noinline]] Words make_words(std::mt19937_64& random) {
  Words words(20'000);
  for (std::string& word : words) word = std::to_string(random() % 5000).append(" and some more");
  return words;
}

[[gnu::noinline]] std::size_t count_distinct(const Words& words) {
  std::map<std::string, int> counts;
  for (const std::string& word : words) ++counts[word];
  return counts.size();
}

[[gnu::noinline]] void sort_words(Words& words) { std::sort(words.begin(), words.end()); }

double work(long rounds) {
  std::mt19937_64 random(static_cast<std::uint64_t>(rounds));
  const Clock::time_point start = Clock::now();
  for (long round = 0; round < rounds; ++round) {
    Words words = make_words(random);
    if (count_distinct(words) == 0) std::abort();
    sort_words(words);
  }
  return std::chrono::duration<double, std::milli>(Clock::now() - start).count();
}

// The quickest of several batches, since noise only ever adds.
double lock_and_unlock(long pairs) {
  // Until a process has had a second thread, libc's locks skip their atomic instructions.
  std::thread([] {}).join();
  std::mutex mutex;
  Clock::duration least = Clock::duration::max();
  for (int batch = 0; batch < 20; ++batch) {
    const Clock::time_point start = Clock::now();
    for (long pair = 0; pair < pairs; ++pair) const std::lock_guard lock(mutex);
    least = std::min(least, Clock::now() - start);
  }
  return std::chrono::duration<double, std::nano>(least).count() / static_cast<double>(pairs);
}

}  // namespace

int main(int count, char** words) {
  const std::string_view what = count == 3 ? words[1] : "";
  const long amount = count == 3 ? std::strtol(words[2], nullptr, 10) : 0;
  if ((what != "work" && what != "locks") || amount <= 0) {
    std::fputs("usage: bench_profiled work ROUNDS | locks PAIRS\n", stderr);
    return 2;
  }
  std::printf("%f\n", what == "work" ? work(amount) : lock_and_unlock(amount));
}
