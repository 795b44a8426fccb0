// Turns the legs of a critical path into what people read: a chain of causes, and a list of steps.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/finding.hpp"
#include "analysis/span_survey.hpp"
#include "state/critical_path.hpp"

namespace lookback::analysis {

using state::Via;

struct Link {
  Activity activity;  // of all its threads
  Finding finding;
  std::optional<ThreadName> actor{};  // the thread that had most of the finding, if any had
  Via via = Via::own;
  bool is_inferred = false;
  // For what a worker did while the link before was queued: the requests that it worked on.
  bool is_meanwhile = false;
  std::string others{};
  Recorded recorded{};
};

// The span itself, then whoever it mostly waited for, then the same for that one, and so on. The
// last is the culprit.
struct Chain {
  std::vector<Link> links{};
  bool is_deadlock = false;     // the last waits for one before it
  bool has_suspension = false;  // a LOOKBACK_RESUME was open across one
  Duration in_transit{};        // of the last link's wait, when its peer didn't have the request
};

struct Step {
  stream::Period period;
  std::optional<ThreadName> thread{};
  State state = State::unknown;
  bool is_mixed = false;  // the state is only the largest of several
  bool is_transit = false;
  Via via = Via::own;
  bool is_inferred = false;
  std::optional<Awaited> awaited{};
  std::string function{};  // that waited, or that had most samples
  std::string span{};      // the innermost that had most of the time
  std::string others{};    // as in a Link
};

// First it is told of all paths, then it reads, and then it gives their chains and steps.
class PathAccount {
 public:
  // `span` is Record::span of a scope. Waits from `least` up are steps of their own.
  struct Path {
    state::Legs legs;
    ThreadName owner;
    std::optional<std::uint64_t> span;
    bool is_open;
    std::optional<Duration> least;  // empty if only the chain's first link is wanted
  };

  void expect(const Path& path);
  void read(const stream::Trace& trace);

  [[nodiscard]] Chain chain_of(const Path& path, const Activity& base,
                               const Recordings& recorded) const;
  [[nodiscard]] std::vector<Step> steps_of(const Path& path) const;

 private:
  using Key = std::tuple<std::uint64_t, Time, Time>;  // the thread and the period
  using Group = std::vector<const state::Leg*>;

  void expect(const state::PastThread& thread, const stream::Period& period,
              std::optional<std::uint64_t> span = {});
  void expect(const state::Leg& leg);
  [[nodiscard]] const Activity* find(const state::PastThread& thread,
                                     const stream::Period& period) const;
  [[nodiscard]] Activity activity_of(const state::Leg& leg, bool is_meanwhile) const;
  [[nodiscard]] Link link_for(const Group& group, bool is_meanwhile, const Activity& base,
                              bool is_open, const state::Leg*& main) const;

  std::map<Key, std::size_t> places_;
  std::vector<Stretch> stretches_;
  std::vector<Activity> activities_;
};

}  // namespace lookback::analysis
