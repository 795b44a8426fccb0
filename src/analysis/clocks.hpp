// Corrects the clocks of several sources by the calls between them.
//
// A child can't begin before its header was sent, which bounds the offset from one side. A caller
// that waits for the answer ends after the child, which bounds it from the other. A clock is left
// alone unless the calls contradict it, and is otherwise put in the middle of the two bounds.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "analysis/group_key.hpp"
#include "state/observer.hpp"
#include "stream/period.hpp"
#include "stream/trace.hpp"

namespace lookback::analysis {

struct ClockOffset {
  const SourceLabel* source;
  Duration offset;                // to add to its times
  std::optional<Duration> error;  // either way; empty if there is only the first bound
  std::uint64_t calls;
};

// "The clock of host-b is 2.5s ahead, ..."
std::string clock_text(const ClockOffset& clock);
// As a stream::ShiftedTrace takes them.
std::vector<Duration> offsets_by_source(const std::vector<ClockOffset>& clocks);

class ClockSurvey {
 public:
  ClockSurvey() = default;
  // Spans with the same value of this key are calls too, where one of them waited on a socket.
  explicit ClockSurvey(const std::string& key);

  void observe(const state::Interval& interval);
  // Those that need correcting, so as to agree with the source of this number.
  [[nodiscard]] std::vector<ClockOffset> offsets(const stream::Trace& trace,
                                                 std::uint32_t reference) const;

 private:
  // Past this many, an even sample is kept.
  static constexpr std::size_t kMaxCalls = std::size_t{1} << 18;

  struct Side {
    const SourceLabel* source = nullptr;
    stream::Period period{};
    const EventType* type = nullptr;
    Duration answered_after{};  // until the end of its last wait for a peer; 0 without one
    Duration linger{};          // from its own reply to its end, which its caller doesn't wait for
  };
  struct Call {
    Side sent{};
    std::vector<Time> later{};  // the ends of the innermost few spans around the sending
    Side served{};
  };
  struct Keyed {
    std::vector<Side> longest{};  // for each source
    bool is_repeated = false;
  };
  struct Bounds;

  [[nodiscard]] bool is_sampled(std::uint64_t id) const;
  void thin_out();
  void take_span(const state::Interval& span);
  void take_keyed(const state::Interval& span);
  [[nodiscard]] const Side* caller_in(const Keyed& keyed) const;
  [[nodiscard]] std::vector<Bounds> bounds() const;
  static void put_children_last(const std::vector<Bounds>& all, std::uint32_t reference,
                                std::map<std::uint32_t, ClockOffset>& known);

  std::optional<GroupKey> key_;
  std::string value_;
  int thinning_ = 0;
  std::unordered_map<std::uint64_t, Call> calls_;   // by parent id
  std::unordered_map<std::uint64_t, Keyed> keyed_;  // by the hash of the value
  // By thread: the latest headers that it sent, its latest wait for a peer, and its latest reply.
  std::unordered_map<std::uint64_t, std::vector<std::pair<Time, std::uint64_t>>> sent_;
  std::unordered_map<std::uint64_t, stream::Period> waited_;
  std::unordered_map<std::uint64_t, Time> replied_;
  std::set<const SourceLabel*> with_waits_;
};

// Reads a trace of several sources for its offsets from the first.
std::vector<ClockOffset> find_clock_offsets(const stream::Trace& trace);

}  // namespace lookback::analysis
