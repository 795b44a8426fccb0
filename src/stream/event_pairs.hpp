// Makes spans of plain events, for programs that mark a begin and an end with two tracepoints.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include <lookback/record.hpp>

#include "stream/batch.hpp"

namespace lookback::stream {

struct EventPair {
  std::string name;  // of the span
  std::string begin;
  std::string end;
  std::string key;  // the field that both share; if empty, they nest on one thread
};

// Each is "[NAME=]BEGIN,END[,KEY]". Throws UsageError.
std::vector<EventPair> parse_pairs(const std::vector<std::string>& texts);

class EventPairer {
 public:
  explicit EventPairer(std::vector<EventPair> pairs);
  EventPairer(EventPairer&& other) noexcept;
  EventPairer& operator=(EventPairer&& other) noexcept;
  ~EventPairer();

  // Takes every record, in time order, and turns some into a begin or an end.
  void convert(Record& record);

 private:
  class State;
  std::unique_ptr<State> state_;
};

// `source`, through an EventPairer.
std::unique_ptr<BatchSource> pair_events(std::unique_ptr<Source> source,
                                         std::vector<EventPair> pairs);

// Tells, from the records that came of them, which pairs did not work out.
class PairReview {
 public:
  explicit PairReview(const std::vector<EventPair>& pairs);

  void observe(const Record& record) {
    if (!pairs_.empty() && record.duration) note_span(record);
  }
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct Outcome {
    EventPair pair;
    bool has_span = false;
    bool lacks_thread = false;
  };

  void note_span(const Record& end);

  std::vector<Outcome> pairs_;
};

}  // namespace lookback::stream
