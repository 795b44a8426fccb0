// What the tracker said about some periods, arranged so that one can go back through it.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "state/observer.hpp"
#include "stream/batch.hpp"
#include "stream/period.hpp"

namespace lookback::state {

using stream::Period;

struct PastThread;

struct PastWait {
  struct Hold {
    const PastThread* holder;  // or the waker
    Period period;
  };

  // When its waker signalled, or else when it ended.
  [[nodiscard]] Time woken_at() const {
    return holds.empty() ? period.until : holds.back().period.until;
  }

  Period period;
  Awaited object;
  std::string_view function;
  std::optional<model::Connection> connection;
  bool has_succeeded;
  std::vector<Hold> holds;
};

struct PastScope {
  Period period;
  const EventType* type;
};

// A span with an id.
struct Request {
  Period period;
  std::string_view name;
  std::uint64_t id;
  const PastThread* beginner;
  const PastThread* ender;  // null if it has not ended
  std::uint64_t ordinal;    // Interval::ordinal
  std::optional<model::Resume> begun_in;
};

// A thread works on a request: it is in a LOOKBACK_RESUME, and in no other inside that. A request
// that began in a resume of another is a part of that one, and so does not interrupt its turn.
struct Turn {
  Period period;
  std::string_view name;
  std::uint64_t id;
  const PastThread* thread;
  bool has_ended;
  bool is_sound;  // false if a coroutine or a fiber was suspended inside the scope
};

// A span that was begun on behalf of another: under its header, or with its value of a key.
struct Child {
  Period period;
  const PastThread* thread;
  const Request* request;  // if it has an id
};

struct PastSend {
  model::Send send;
  model::Connection connection;
  const PastThread* thread;
};

// Each list is in the order of its starts.
struct PastThread {
  struct Edge {
    Time time;
    const Request* request;
    bool is_end;
  };
  struct Call {
    Time time;
    std::uint64_t parent_id;
  };

  // Those that overlap the period.
  [[nodiscard]] std::span<const PastWait> waits_in(const Period& period) const;
  [[nodiscard]] std::span<const Turn> turns_in(const Period& period) const;
  // Those in the period, with its ends.
  [[nodiscard]] std::span<const Edge> edges_in(const Period& period) const;
  [[nodiscard]] std::span<const Call> calls_in(const Period& period) const;
  [[nodiscard]] std::span<const PastScope> scopes_begun_in(const Period& period) const;

  [[nodiscard]] const Turn* turn_at(Time time) const;
  // The outermost that began at or after `since` and holds `time`, or null.
  [[nodiscard]] const PastScope* scope_at(Time time, Time since = Time::min()) const;

  std::uint64_t key = 0;  // model::thread_key()
  ThreadName name{};
  bool has_evidence = false;  // the profile library or --locks records its process's waits
  std::vector<PastWait> waits{};
  std::vector<PastScope> scopes{};  // only the outermost few levels
  std::vector<Turn> turns{};        // always that of the innermost request
  std::vector<Turn> whole_turns{};  // with those of their parts, so they may overlap
  std::vector<Edge> edges{};
  std::vector<Call> calls{};
};

// From a request's begin until the thread that began it begins or ends another, or until its end.
Period before_another(const Request& request);

class Past {
 public:
  // Past this many waits and spans, the rest are left out.
  static constexpr std::size_t kMaxItems = 4'000'000;

  // Puts a span's value of the key that joins spans in `value`. False if it has none.
  using ReadKey = std::function<bool(const Record& span, std::string& value)>;

  explicit Past(stream::Periods periods, ReadKey read_key = {})
      : periods_(std::move(periods)), read_key_(std::move(read_key)) {}
  Past(const Past&) = delete;
  Past& operator=(const Past&) = delete;

  // Takes one source. `tap` sees each of its intervals.
  void read(stream::BatchSource& source, const std::function<void(const Interval&)>& tap = {});

  const PastThread& thread_of(const ThreadName& name) { return thread_for(name); }
  [[nodiscard]] const PastThread* find(std::uint64_t thread) const;
  [[nodiscard]] const std::deque<Request>& requests() const { return requests_; }
  // The request of this name and id that the thread's process had open at that time, or null.
  [[nodiscard]] const Request* request_at(const PastThread& thread, std::string_view name,
                                          std::uint64_t id, Time time) const;
  [[nodiscard]] std::vector<const Turn*> turns_of(const Request& request) const;
  [[nodiscard]] std::span<const Child> children_by_header(std::uint64_t parent_id) const;
  [[nodiscard]] std::span<const Child> children_by_key(const std::string& value) const;
  [[nodiscard]] std::span<const PastSend> sends_in(const Period& period) const;  // in time order
  [[nodiscard]] bool is_cut() const { return items_ > kMaxItems; }

 private:
  class Reading;
  using RequestKey = std::tuple<std::uint32_t, std::string_view, std::uint64_t>;  // by process

  PastThread& thread_for(const ThreadName& name);

  stream::Periods periods_;
  ReadKey read_key_;
  std::size_t items_ = 0;
  std::unordered_map<std::uint64_t, PastThread> threads_;
  std::deque<Request> requests_;
  // Programs use ids again, so these are in time order.
  std::map<RequestKey, std::vector<const Request*>> requests_by_key_;
  std::map<RequestKey, std::vector<const Turn*>> turns_by_key_;
  std::unordered_map<std::uint64_t, std::vector<Child>> by_header_;
  std::unordered_map<std::string, std::vector<Child>> by_key_;
  std::vector<PastSend> sends_;
};

}  // namespace lookback::state
