// The one account of what each thread did. Every analysis, export and report is an Observer of it.
//
// Records say what changed: a span began, a thread was switched out, a wait ended. The tracker
// takes them in time order, keeps each thread's present spans, scheduling state and wait, and tells
// the observer of each stretch of time when it is over. It must see every record, so a selection is
// applied to what comes out of it, and never to what goes in.
//
// Nothing is assumed across a gap. A loss ends the waits of the threads that it hits, and takes
// their spans off the path; a loss in the kernel ends every scheduling state of its source. What is
// still open at the end lasts until its thread exits, or else for as long as its process is known
// to have run, or else until its own source ends. One source never affects another.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "state/locks.hpp"
#include "state/observer.hpp"
#include "stream/batch.hpp"
#include "stream/open_spans.hpp"

namespace lookback::state {

class Tracker {
 public:
  enum class Detail : std::uint8_t { spans, threads };

  Tracker(Observer& observer, Detail detail);
  Tracker(const Tracker&) = delete;
  Tracker& operator=(const Tracker&) = delete;

  // Takes all of `source`, and finishes.
  stream::Remarks read(stream::BatchSource& source);

  void take(const Record& record);
  void finish(stream::Fates fates);

  // These are for the observer, and take a model::thread_key().
  [[nodiscard]] const stream::OpenSpans& spans() const { return spans_; }
  [[nodiscard]] const Locks& locks() const { return locks_; }
  [[nodiscard]] const Thread* find(std::uint64_t thread) const;
  // The thread of the same source that has this CPU, or null.
  [[nodiscard]] const Thread* running_beside(std::uint64_t thread, std::uint32_t cpu) const;

 private:
  struct Process {
    Time first;
    Time last;
    bool has_ended = false;
    bool has_kernel_samples = false;
  };
  struct SourceState {
    Time last = Time::min();         // known once finishing
    Time blind_until = Time::min();  // switches before this may be missing
    std::unordered_map<std::uint32_t, const Thread*> on_cpu{};
  };

  SourceState& source_of(std::uint64_t thread);
  void turn_to_process(std::uint32_t key, Time time);
  Thread& thread_of(const Record& record);
  void take_edge(const Record& record, const Process& process);
  [[nodiscard]] bool is_seen_twice(const Record& wait) const;
  bool take_built_in(const Record& record, Process& process);
  void take_outlier(const Record& record);
  void note_kept(const Record& note, Time until);
  [[nodiscard]] bool is_kept(const Record& record) const {
    return record.time <= last_kept_ && is_inside_outlier(record);
  }
  [[nodiscard]] bool is_inside_outlier(const Record& record) const;
  void take_switch(Thread& thread, const Record& record);
  void take_loss(const Record& lost);
  void end_slice(Thread& thread, Time time);
  void leave_cpu(const Thread& thread, Time time);
  void end_scheduling(Thread& thread, Time time);
  void end_thread(Thread& thread, Time time);
  void abandon(const stream::OpenSpan& span);
  Time end_of(std::uint32_t process);

  Observer* observer_;
  Detail detail_;
  stream::OpenSpans spans_;
  Locks locks_;
  std::map<std::uint64_t, Thread> threads_;
  std::size_t sweep_at_ = 0;
  Thread* last_thread_ = nullptr;
  std::unordered_map<std::uint32_t, Process> processes_;
  Process* last_process_ = nullptr;
  std::uint32_t last_process_key_ = 0;
  std::vector<SourceState> sources_;
  std::unordered_map<std::uint64_t, Time> kept_until_;  // by thread; tid 0 is all of a process
  Time last_kept_ = Time::min();
  stream::Fates fates_;
  bool is_finishing_ = false;
};

}  // namespace lookback::state
