// What the formats for timeline viewers share: which record goes on which track.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "state/observer.hpp"

namespace lookback::output {

// A thread as a viewer knows it. Its tid is 0 for the process as a whole.
struct TrackId {
  std::uint32_t pid = 0;  // model::process_key()
  std::uint32_t tid = 0;  // with the same mark of its source
};

// Takes the intervals of state::read_intervals(), with scheduling.
class TrackWriter {
 public:
  TrackWriter() = default;
  TrackWriter(const TrackWriter&) = delete;
  TrackWriter& operator=(const TrackWriter&) = delete;
  virtual ~TrackWriter() = default;

  void write(const state::Interval& interval);
  // Writes the rest of the file.
  virtual void finish() = 0;

  // For state::IntervalOptions::tap_begin.
  virtual void foresee(const Record& /*begin*/) {}

 protected:
  static TrackId thread_of(const Record& record);
  // Of the record that is being written.
  [[nodiscard]] const state::Kin& kin() const { return kin_; }
  // "begin" or "end" for a span that lacks it, and otherwise empty.
  static std::string_view missing_edge(const Record& record);
  static std::string_view category_of(const Record& record);

  // Before a thread's first record, and perhaps again later.
  virtual void name_process(std::uint32_t pid, std::string_view name) = 0;
  virtual void name_thread(TrackId thread, std::string_view name) = 0;

  // A whole span that nests with the others of its thread, and one that need not.
  virtual void nested_span(const Record& span) = 0;
  virtual void free_span(const Record& span) = 0;
  virtual void unended_span(const Record& begin) = 0;
  virtual void instant(const Record& record) = 0;
  virtual void counter(const Record& record) = 0;
  virtual void sample(const Record& record, const model::Sample& view) = 0;
  virtual void scheduling(TrackId thread, std::string_view label, Time from, Time until) = 0;

 private:
  struct Extent {
    Time from;
    Time until;
  };
  struct Known {
    TrackId id;
    std::string process{};
    std::string thread{};
    std::vector<Extent> outermost{};  // the latest spans that no other is known to hold
  };

  Known& introduce(const Record& record);
  void write_span_edge(const Record& edge, Known& known);
  static bool nests(const Record& span, Known& known);

  std::unordered_map<std::uint64_t, Known> threads_;  // by model::thread_key()
  Time latest_ = Time::min();
  state::Kin kin_;
};

}  // namespace lookback::output
