// Picks records: --events, --filter, --channel, --since, --until and --last.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "model/event_pairs.hpp"
#include "model/moment.hpp"

namespace lookback::model {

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

class SelectedSource : public Source {
 public:
  // Matcher::warnings(). Complete once next() gives null.
  [[nodiscard]] virtual std::vector<std::string> warnings() const = 0;
};

// The records of `source` that `selection` picks. A loss is in the time range if any part of it is,
// and does not count towards `last`. The result's extent() is that of `source` cut to the time
// range: it bounds the records, and need not touch them. Throws UsageError for a malformed
// selection, or if `since` and `until` are the wrong way round whatever the trace holds.
std::unique_ptr<SelectedSource> select(std::unique_ptr<Source> source, const Selection& selection);

}  // namespace lookback::model
