// One reading of a source for OTLP: each interval with its place, and whether the selection picks
// it.
#pragma once

#include <functional>
#include <map>
#include <tuple>

#include "analysis/unusual_spans.hpp"
#include "otlp/items.hpp"
#include "stream/selection.hpp"

namespace lookback::otlp {

struct Seen {
  const state::Interval& interval;
  std::optional<Signal> signal;  // empty if it is never sent, though it may still pick its tree
  Facts facts;
  bool is_selected;
};

class Reading final : public state::Observer {
 public:
  Reading(const stream::Selection& selection, stream::TimeRange range,
          std::function<void(Seen&)> take);

  void take(const Record& record) { tracker_.take(record); }
  void finish(stream::Fates fates);
  // Takes all of `source`, and finishes.
  stream::Remarks read(stream::BatchSource& source);

  [[nodiscard]] const Trees& trees() const { return trees_; }
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  void on_begin(const Record& begin, std::uint64_t ordinal) override;
  void on_interval(const state::Interval& interval) override;
  [[nodiscard]] std::string failure_of(const state::Interval& interval) const;

  stream::Matcher matcher_;
  bool names_events_;
  stream::TimeRange range_;
  std::function<void(Seen&)> take_;
  Trees trees_;
  stream::Fates fates_;
  std::uint64_t without_begin_ = 0;
  std::uint64_t idle_waits_ = 0;  // of those that were asked for by name
  state::Tracker tracker_{*this, state::Tracker::Detail::spans};
};

// The verdicts of `explain` on the slow spans among those selected.
class Verdicts {
 public:
  Verdicts(const stream::Selection& selection, std::size_t most);

  void take(const Seen& seen);
  // Explains the slow spans since the last call, in place of those before. It opens the trace only
  // if there are any.
  void find(const std::function<const stream::Trace&()>& trace);
  // Empty if it has none.
  [[nodiscard]] std::string of(const Record& span) const;
  [[nodiscard]] bool has_left_some_out() const { return has_left_some_out_; }

 private:
  using Identity = std::tuple<std::uint64_t, const EventType*, std::uint64_t, std::uint64_t>;
  static Identity identity_of(const Record& span);

  analysis::UnusualSpans unusual_;
  std::map<Identity, std::string> texts_;
  bool has_left_some_out_ = false;
};

}  // namespace lookback::otlp
