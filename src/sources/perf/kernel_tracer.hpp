// The one reader of the kernel's rings in a recording, which every source of perf events shares.
//
//   feeds: kernel's rings --(own thread: copy)--> queue --(drain(): order)--> taps --> Sink
//
// A feed is one kind of perf event on all targets, with a ring for each CPU. Its tap turns its
// messages into records. Taps get the messages of all feeds in one time order, so that a wait can
// be put together from a system call, a switch and a wake-up. Reading a large program's DWARF takes
// far longer than a ring lasts, hence the queue.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "sources/perf/perf_events.hpp"
#include "sources/perf/pump.hpp"
#include "sources/perf/tasks.hpp"
#include "sources/perf/tracefs.hpp"

namespace lookback::sources {

class Tap {
 public:
  Tap() = default;
  Tap(const Tap&) = delete;
  Tap& operator=(const Tap&) = delete;
  virtual ~Tap() = default;

  // A message of one of its own feeds. A loss among them has been recorded already.
  virtual void take(const PerfMessage& message, Sink& sink) = 0;
  // A fork, a new name, an exit or a switch, or a loss of those, before Tasks has it.
  virtual void observe(const PerfMessage& /*message*/, Sink& /*sink*/) {}
  // A message of one of its own feeds, as soon as it is read, and so out of order.
  virtual void look_ahead(const PerfMessage& /*message*/) {}
};

struct Feed {
  Tap* tap;
  int number;  // tells the feeds of one tap apart
  // Given the size of a ring.
  std::function<perf_event_attr(std::size_t)> attributes;
  double ring_share = 1;                             // of the usual size; a power of two
  std::vector<PerfScope::Tracepoint> tracepoints{};  // may differ from one target to the next
  Tasks::Writer losses = Tasks::Writer::kernel;
  bool is_of_whole_machine = false;
  bool is_looked_ahead_in = false;  // it goes on until all else is written
  std::size_t smallest_ring = std::size_t{64} << 10;
};

// Get it with Recording::shared(). Each source that uses it calls drain() and finish().
class KernelTracer {
 public:
  explicit KernelTracer(Recording& recording);

  Tasks& tasks() { return tasks_; }
  [[nodiscard]] const std::vector<int>& cpus() const { return cpus_; }
  // Throws Error if it can't be had.
  Tracefs& tracefs();

  // Opens the feed on a target, its threads and its future children. A command's starts at its
  // exec, unless it `is_loaded`. Returns false if it already has the target. Throws PerfRefused and
  // RingsTooLarge.
  bool follow(const Target& target, const Feed& feed, bool is_loaded = false);
  void follow_switches(const Target& target, bool is_of_whole_machine, bool is_loaded = false);
  // Opens a feed on each CPU, which tells nothing about processes.
  void open_on_cpus(const Feed& feed);
  // Of a feed that is open.
  [[nodiscard]] const PerfEvents& events_of(const Feed& feed);

  // Has the taps look ahead at all that has happened by now. False if there is no room for that.
  bool catch_up();
  void drain(Sink& sink);
  // Taps have had every message up to this time, of CLOCK_MONOTONIC.
  [[nodiscard]] std::int64_t written_until() const { return written_until_; }
  // Stops tracing and writes all that is left. Later calls do nothing.
  void finish(Sink& sink);

 private:
  struct OpenFeed {
    Feed feed;
    std::optional<PerfEvents> events;  // until the end
    std::set<std::uint32_t> pids{};    // that it was opened on, or has been inherited by
  };

  // Messages are large, so they stay where they were read, and only these two are sorted.
  using Due = std::pair<std::int64_t, const PerfMessage*>;
  struct Batch {
    std::vector<PerfMessage> messages;
    std::int64_t latest = 0;
  };

  bool open(const Target& target, const Feed& feed, bool is_loaded);
  OpenFeed* find(const Feed& feed);
  OpenFeed& create(const Feed& feed, const PerfScope& scope, bool is_inherited, bool from_exec);
  bool copy_rings();
  void stop_feeds(bool looked_ahead_in, std::int64_t end);
  void look_ahead(const std::vector<PerfMessage>& messages);
  void write_until(std::int64_t time, Sink& sink);
  void write(const PerfMessage& message, Sink& sink);

  Recording& recording_;
  Tasks tasks_{recording_};
  std::optional<Tracefs> tracefs_;  // before the feeds, which keep its probes busy
  std::vector<int> cpus_ = PerfScope::every_cpu();
  std::size_t ring_size_ = 0;  // the usual one
  std::vector<Tap*> taps_;
  std::set<std::uint32_t> without_main_thread_;
  std::list<Batch> batches_;
  std::vector<std::vector<PerfMessage>> spare_;  // for their memory
  std::vector<Due> held_back_;
  std::vector<Due> due_;
  std::int64_t written_until_ = 0;
  bool is_finished_ = false;

  std::mutex mutex_;  // guards these three
  std::deque<OpenFeed> feeds_;
  std::vector<PerfMessage> queue_;
  std::size_t queued_bytes_ = 0;  // since the last drain

  std::optional<Pump> pump_;  // last, so that its thread ends first
};

}  // namespace lookback::sources
