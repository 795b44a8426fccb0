// Picks records: --events, --filter, --channel, --since, --until and --last.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lookback/reader.hpp>
#include <lookback/record.hpp>

#include "stream/event_pairs.hpp"
#include "stream/moment.hpp"
#include "stream/open_spans.hpp"
#include "stream/trace.hpp"

namespace lookback::stream {

// An empty member leaves nothing out.
struct Selection {
  std::string events{};
  std::string filter{};
  std::string channel{};          // "default" names the default channel
  std::optional<Moment> since{};  // both ends are included
  std::optional<Moment> until{};
  std::optional<std::uint64_t> last{};
  std::vector<EventPair> pairs{};  // for pair_events(), which comes before select()
};

// The part of a selection that judges each record by itself: events, filter and channel.
class Matcher {
 public:
  // Throws UsageError for malformed globs or a malformed filter.
  explicit Matcher(const Selection& selection);
  Matcher(Matcher&& other) noexcept;
  Matcher& operator=(Matcher&& other) noexcept;
  ~Matcher();

  // What was lost may have matched, so a record of Kind::lost in the channel passes unless a glob
  // more particular than `-*` switches it off.
  bool matches(const Record& record);

  // One sentence for each likely misspelling: a glob, a name in the filter or a channel that fitted
  // none of the records seen so far.
  [[nodiscard]] std::vector<std::string> warnings() const;

  [[nodiscard]] bool uses_duration() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

// Judges the records of a stream as they come. A filter that names `duration` can be answered only
// when a span ends, so it then judges the end together with its begin, and picks the end. It picks
// a begin only where the duration makes no difference.
class StreamMatcher {
 public:
  explicit StreamMatcher(const Selection& selection) : matcher_(selection) {}

  // Every record, in time order, goes to one of these two.
  bool matches(const Record& record) {
    return judges_spans_ ? matches_with_begin(record) : matcher_.matches(record);
  }
  void pass_over(const Record& record) {
    if (judges_spans_) spans_.take(record);
  }

  // For a stream that is read again from its start.
  void restart() { spans_ = OpenSpans(OpenSpans::Keep::values); }

  // If the latest match is an end whose begin was not picked, that begin.
  [[nodiscard]] const std::optional<Record>& left_out_begin() const { return left_out_begin_; }
  [[nodiscard]] bool judges_spans() const { return judges_spans_; }
  [[nodiscard]] std::vector<std::string> warnings() const { return matcher_.warnings(); }

 private:
  bool matches_with_begin(const Record& record);
  bool matches_at_any_length(Record begin);

  Matcher matcher_;
  bool judges_spans_ = matcher_.uses_duration();
  OpenSpans spans_{OpenSpans::Keep::values};
  std::optional<Record> left_out_begin_;
};

// Throws UsageError for any part that is malformed.
Selection parse_selection(const lookback::Selection& selection);

// The times that `since` and `until` mean in a source. It asks for the extent only if it must,
// since that may cost a pass over the source. Throws UsageError if the two are the wrong way round
// whatever the source holds.
TimeRange range_of(const Selection& selection,
                   const std::function<std::optional<Source::Extent>()>& extent);
Interest interest_of(const Selection& selection, TimeRange range);
// A sentence if the range is empty.
std::vector<std::string> warnings_about(const TimeRange& range);

// With `whole`, the begin of a span that was picked by its duration comes just before its end, out
// of time order, so that a trace that is written from the records can pair them.
enum class Spans : std::uint8_t { as_picked, whole };

// The records of `source`, which has durations, that `selection` picks. A loss does not count
// towards `last`. The result's extent() is that of `source` cut to the time range: it bounds the
// records, and need not touch them. Throws UsageError.
std::unique_ptr<BatchSource> select(std::unique_ptr<Source> source, const Selection& selection,
                                    Spans spans = Spans::as_picked);
// The same from a trace, of which `last` reads only the end where it can.
std::unique_ptr<BatchSource> select(const Trace& trace, Selection selection,
                                    Spans spans = Spans::as_picked, bool needs_stacks = true);

}  // namespace lookback::stream
