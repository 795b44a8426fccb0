#include "otlp/delivery.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <random>
#include <set>

#include "base/console.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "otlp/endpoint.hpp"
#include "output/export_file.hpp"
#include "output/output.hpp"

namespace lookback::otlp {
namespace {

std::size_t place_of(Signal signal) { return static_cast<std::size_t>(signal); }

class ToFile final : public Delivery {
 public:
  ToFile(const std::string& path, From from)
      : file_(path, from == From::live ? output::ExportFile::Grows::yes
                                       : output::ExportFile::Grows::no) {}

  void send(Batch batch) override {
    output_.buffer().append(batch.body);
    output_.end_line();
    output_.flush();
    receipt_.delivered.at(place_of(batch.signal)) += batch.count;
  }

  Receipt finish() override {
    file_.finish();
    return receipt_;
  }

 private:
  output::ExportFile file_;
  output::Output output_{file_.fd()};
  Receipt receipt_;
};

// The batches of one signal, which a thread sends in order.
//
// A batch that may succeed later is sent again, with pauses that double. Once it has failed for as
// long as its timeout, it and all after it are given up, unless more may still come from a running
// process. Those wait for the collector, and the oldest make room when there are too many.
class Sender {
 public:
  Sender(const SignalSettings& settings, From from)
      : timeout_(settings.timeout),
        is_live_(from == From::live),
        endpoint_(settings),
        thread_(base::start_thread([this] { run(); })) {}
  Sender(const Sender&) = delete;
  Sender& operator=(const Sender&) = delete;
  ~Sender() { stop(/*gives_up=*/true); }

  void send(Batch batch) {
    std::unique_lock lock(mutex_);
    if (!is_live_) changed_.wait(lock, [this] { return queued_ < kMostQueued; });
    queued_ += batch.body.size();
    queue_.push_back(std::move(batch));
    while (is_live_ && queued_ > kMostQueued && queue_.size() > 1) {
      failed_ += take_oldest().count;
      say_once(fmt::format("over {} waits for {}, so the oldest is being dropped",
                           base::size_text(kMostQueued), endpoint_.name()));
    }
    changed_.notify_all();
  }

  void stop(bool gives_up) {
    {
      const std::scoped_lock lock(mutex_);
      if (!ending_since_) ending_since_ = Clock::now();
      has_given_up_ = has_given_up_ || gives_up;
    }
    changed_.notify_all();
    if (gives_up) join();
  }

  void join() {
    if (thread_.joinable()) thread_.join();
  }

  // After join().
  [[nodiscard]] std::uint64_t delivered() const { return delivered_; }
  [[nodiscard]] std::uint64_t failed() const { return failed_; }

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  static constexpr std::size_t kMostQueued = std::size_t{32} << 20;
  static constexpr std::size_t kMostMessages = 20;
  static constexpr Duration kFirstPause = std::chrono::milliseconds(250);
  static constexpr Duration kLongestPause = std::chrono::seconds(8);

  Batch take_oldest() {
    Batch batch = std::move(queue_.front());
    queue_.pop_front();
    queued_ -= batch.body.size();
    return batch;
  }

  void run() {
    Lock lock(mutex_);
    for (;;) {
      changed_.wait(lock, [this] { return !queue_.empty() || ending_since_; });
      if (queue_.empty()) return;
      const Batch batch = take_oldest();
      changed_.notify_all();
      const std::uint64_t taken = deliver(batch, lock);
      delivered_ += taken;
      failed_ += batch.count - taken;
    }
  }

  // Returns how many of its items the collector has taken.
  std::uint64_t deliver(const Batch& batch, Lock& lock) {
    const Clock::time_point start = Clock::now();
    const auto deadline = [&] {
      if (!is_live_) return start + timeout_;
      return ending_since_ ? std::max(start, *ending_since_) + timeout_ : Clock::time_point::max();
    };
    for (Duration pause = kFirstPause; !has_given_up_; pause = std::min(2 * pause, kLongestPause)) {
      const Duration limit = std::min<Duration>(timeout_, deadline() - Clock::now());
      lock.unlock();
      const Outcome outcome = endpoint_.post(batch, limit);
      lock.lock();
      if (!outcome.may_retry) {
        if (std::exchange(is_down_, false)) base::say(endpoint_.name() + " answers again");
        say_once(outcome.message);
        return batch.count - outcome.rejected;
      }
      if (!std::exchange(is_down_, true)) base::say(outcome.message + ". Trying again");
      // Senders that failed together should not all return together.
      const Duration jitter(
          std::uniform_int_distribution<Duration::rep>(0, pause.count() / 2)(random_));
      const Clock::time_point again = Clock::now() + std::max(outcome.retry_after, pause + jitter);
      if (changed_.wait_until(lock, again, [&] { return has_given_up_ || again >= deadline(); })) {
        if (!std::exchange(has_given_up_, true)) {
          base::say(fmt::format("{}. Giving up, since OTEL_EXPORTER_OTLP_TIMEOUT allows {}",
                                outcome.message, base::duration_text(timeout_)));
        }
      }
    }
    return 0;
  }

  void say_once(const std::string& message) {
    if (!message.empty() && said_.size() < kMostMessages && said_.insert(message).second)
      base::say(message);
  }

  const Duration timeout_;
  const bool is_live_;
  Endpoint endpoint_;
  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  std::deque<Batch> queue_;
  std::size_t queued_ = 0;  // in bytes
  std::optional<Clock::time_point> ending_since_;
  bool has_given_up_ = false;
  bool is_down_ = false;
  std::uint64_t delivered_ = 0;
  std::uint64_t failed_ = 0;
  std::set<std::string> said_;
  std::minstd_rand random_{std::random_device()()};
  std::thread thread_;
};

class ToCollector final : public Delivery {
 public:
  ToCollector(const Settings& settings, From from) {
    for (const Signal signal : kSignals) {
      if (settings.of(signal).is_on)
        senders_.at(place_of(signal)) = std::make_unique<Sender>(settings.of(signal), from);
    }
  }

  void send(Batch batch) override {
    const std::size_t place = place_of(batch.signal);
    senders_.at(place)->send(std::move(batch));
  }

  Receipt finish() override {
    for (const auto& sender : senders_) {
      if (sender) sender->stop(/*gives_up=*/false);
    }
    Receipt receipt;
    for (std::size_t place = 0; place < senders_.size(); ++place) {
      Sender* const sender = senders_.at(place).get();
      if (sender == nullptr) continue;
      sender->join();
      receipt.delivered.at(place) = sender->delivered();
      receipt.failed.at(place) = sender->failed();
    }
    return receipt;
  }

 private:
  std::array<std::unique_ptr<Sender>, kSignals.size()> senders_;
};

}  // namespace

std::unique_ptr<Delivery> open_delivery(const Settings& settings, From from) {
  if (settings.path) return std::make_unique<ToFile>(*settings.path, from);
  return std::make_unique<ToCollector>(settings, from);
}

}  // namespace lookback::otlp
