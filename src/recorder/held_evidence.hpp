// Stands in for the trace of a recording, for `watch` with data sources. Their records are in no
// buffer that could be read again, so the latest are held here until there is a match.
//
// Records come in no order between writers, and a wait's begin only with its end. So they are
// sorted, and are matched once they are old enough for all of their time to have come.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "model/stacks.hpp"
#include "recorder/destination.hpp"
#include "recorder/incident.hpp"
#include "stream/fate.hpp"
#include "stream/spans.hpp"

namespace lookback::recorder {

class HeldEvidence final : public Sink {
 public:
  struct Options {
    Trigger trigger;
    std::size_t most_bytes;
    std::uint64_t most_incidents;
    std::function<Destination()> next_destination;
  };
  // Has the sources write what they hold back. See DataSource::show_unfinished().
  using ShowUnfinished = std::function<void(Sink&)>;

  // Only records from now on can match.
  explicit HeldEvidence(Options options);

  void write(const Record& record) override;
  void flush() override {}
  void finish() override {}
  void note_fate(std::uint32_t pid, const stream::Fate& fate) { stream::update(fates_[pid], fate); }
  // All the records up to `time` have come, or else with Time::max() all there will be.
  void advance_to(Time time, const ShowUnfinished& show_unfinished);
  // Its likely misspellings.
  [[nodiscard]] std::vector<std::string> warnings() const { return matcher_.warnings(); }

  // These two are safe on any thread.
  std::vector<Incident> take_saved();
  [[nodiscard]] bool has_saved_all() const { return saved_count_ >= options_.most_incidents; }

 private:
  struct Held {
    [[nodiscard]] Record view() const;
    [[nodiscard]] std::size_t size() const { return sizeof *this + payload.size(); }

    const EventType* type;
    std::shared_ptr<const Origin> origin;
    Time time;
    std::optional<std::uint64_t> seq;
    std::uint64_t span;
    const Stack* stack;
    std::uint32_t context_size;
    bool truncated;
    std::string payload;
  };
  // Of the records so far, those that still hold: open spans, and each thread's state.
  class Lasting {
   public:
    void take(const Held& held);

    std::map<std::tuple<std::uint64_t, std::uint32_t, std::uint64_t>, Held> records;
  };
  struct Pending {
    Incident incident;
    Window window;
  };

  void match(Held& held);
  void save(Pending& pending, const ShowUnfinished& show_unfinished);
  [[nodiscard]] std::vector<const Held*> records_in(const Window& window, Lasting& earlier) const;
  void make_room();

  Options options_;
  stream::StreamMatcher matcher_;
  stream::EventPairer event_pairer_;
  stream::SpanPairer span_pairer_;
  Time since_ = std::chrono::system_clock::now();

  std::vector<Held> unmatched_;
  std::deque<Held> held_;  // in time order, except for those that came late
  std::size_t bytes_ = 0;
  Time dropped_until_ = Time::min();
  Lasting dropped_;
  std::unordered_multimap<std::uint32_t, std::shared_ptr<const Origin>> origins_;  // by tid
  std::unique_ptr<model::StackPool> stacks_ = std::make_unique<model::StackPool>();
  std::size_t dropped_with_stacks_ = 0;
  stream::Fates fates_;
  std::optional<Pending> pending_;

  std::mutex mutex_;  // guards saved_
  std::vector<Incident> saved_;
  std::atomic<std::uint64_t> saved_count_{0};
};

}  // namespace lookback::recorder
