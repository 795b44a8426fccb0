// What the formats for timeline viewers share: which record goes on which track.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

namespace lookback::exporting {

// A thread as a viewer knows it. Its tid is 0 for the process as a whole.
struct TimelineThread {
  std::uint32_t pid = 0;  // model::process_key()
  std::uint32_t tid = 0;  // with the same mark of its source
};

// Takes the records of model::select_whole_spans(), with open begins only.
class Timeline : public Sink {
 public:
  void write(const Record& record) final;
  void finish() final;

  // For WholeSpans::on_begin.
  virtual void foresee(const Record& /*begin*/) {}

 protected:
  static TimelineThread thread_of(const Record& record);
  // "begin" or "end" for a span that lacks it, and otherwise empty.
  static std::string_view missing_edge(const Record& record);
  static std::string_view category_of(const Record& record);

  // Before a thread's first record, and perhaps again later.
  virtual void name_process(std::uint32_t pid, std::string_view name) = 0;
  virtual void name_thread(TimelineThread thread, std::string_view name) = 0;

  // A whole span that nests with the others of its thread, and one that need not.
  virtual void nested_span(const Record& span) = 0;
  virtual void free_span(const Record& span) = 0;
  virtual void unended_span(const Record& begin) = 0;
  virtual void instant(const Record& record) = 0;
  virtual void counter(const Record& record) = 0;
  virtual void sample(const Record& record) = 0;
  virtual void state(TimelineThread thread, std::string_view label, Time from, Time until) = 0;
  virtual void end_file() = 0;

 private:
  struct Interval {
    Time from;
    Time until;
  };
  struct Known {
    TimelineThread id;
    std::string process{};
    std::string thread{};
    std::string state{};  // empty if unknown
    Time since{};
    std::vector<Interval> outermost{};  // the latest spans that no other is known to hold
  };

  Known& introduce(const Record& record);
  void forget_threads();
  void write_span_edge(const Record& edge, Known& known);
  void end_state(Known& known, Time time);
  void end_states_in(const SourceLabel* source, Time time);
  static bool nests(const Record& span, Known& known);

  std::unordered_map<std::uint64_t, Known> threads_;  // by model::thread_key()
  std::size_t forget_at_ = 0;
  Time latest_ = Time::min();
};

}  // namespace lookback::exporting
