// Counts calls and branches exactly.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lookback/branch.hpp>

#include "state/tracker.hpp"
#include "stream/selection.hpp"

namespace lookback::analysis {

struct CallCount {
  std::string_view function;
  std::uint64_t calls = 0;
  // Of the calls whose entry and exit were both read. A recursion counts once in the total.
  Duration total{};
  Duration self{};
};

struct EdgeCount {
  std::string from;
  std::string to;
  BranchKind kind = BranchKind::unknown;
  std::uint64_t count = 0;
};

class Flow final : private state::Observer {
 public:
  // The flow lasts no longer than the trace.
  Flow(const stream::Trace& trace, const stream::Selection& selection);

  [[nodiscard]] std::uint64_t lost() const { return lost_; }
  [[nodiscard]] const stream::Remarks& remarks() const { return remarks_; }
  [[nodiscard]] bool is_empty() const { return !has_times_ && branches_.empty(); }
  [[nodiscard]] bool has_times() const { return has_times_; }
  // These put the most frequent first. Calls are those of --functions, or else those among
  // branches.
  [[nodiscard]] std::vector<CallCount> calls() const;
  // Branches, or else pairs of a caller and a callee.
  [[nodiscard]] std::vector<EdgeCount> edges() const;

 private:
  // Each thread has two kinds of running sum: of its outermost finished calls, and of those of each
  // function. How far they have grown during a call is the time in its callees, and in itself.
  struct Call {
    const CallCount* caller;
    Duration all_before;
    Duration own_before;
  };
  struct Taken {
    Branch branch;
    std::uint64_t count = 0;
  };

  void on_begin(const Record& begin, std::uint64_t ordinal) override;
  void on_interval(const state::Interval& interval) override;
  void take_call(const state::Interval& interval, bool is_selected);
  CallCount& count_for(const EventType& type);

  stream::Matcher matcher_;
  stream::TimeRange range_;
  state::Tracker tracker_{*this, state::Tracker::Detail::spans};
  stream::Remarks remarks_;
  std::uint64_t lost_ = 0;
  bool has_times_ = false;
  std::unordered_map<std::uint64_t, Call> open_;  // by ordinal
  // By thread, and by function or null.
  std::map<std::pair<std::uint64_t, const CallCount*>, Duration> sums_;
  std::unordered_map<std::string_view, CallCount> spans_;
  std::map<std::pair<const CallCount*, const CallCount*>, std::uint64_t> callers_;
  std::unordered_map<std::uint64_t, ThreadName> threads_;
  // A stack stands for both ends in every process. Unnamed ends and kinds need the fields too.
  std::map<std::pair<const Stack*, std::string>, Taken> branches_;
};

// A sentence if the flow is empty or may be off. `source` names its trace.
std::vector<std::string> caveats_of(const Flow& flow, const std::string& source);

}  // namespace lookback::analysis
