// Writes the waits that are seen from outside as the profile library writes its own.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "model/draft.hpp"
#include "sources/perf/tasks.hpp"
#include "sources/syscalls/call_tracker.hpp"

namespace lookback::sources {

struct OutsideWait {
  ThreadMoment begin{};
  std::string call{};
  model::WaitKind kind = model::WaitKind::descriptor;
  std::string object{};
  std::uint64_t address = 0;  // of a futex
  Unwound stack{};
  bool began_earlier = false;  // than the recording
  bool is_polled = false;      // it may have begun a little earlier, and ended a little later

  std::int64_t end = 0;
  std::optional<ThreadMoment> waker{};
  std::string outside_waker{};  // one that is not recorded
};

std::optional<int> awaited_descriptor(const CallInProgress& call, const PerfSample& sample);

// Fills in the wait's call, kind, object and stack. `name_descriptor` gives a descriptor's file.
void describe_wait(OutsideWait& wait, const CallInProgress* call, const PerfSample& sample,
                   Tasks& tasks, const std::function<OpenFile(int)>& name_descriptor);

class WaitWriter {
 public:
  explicit WaitWriter(Tasks& tasks) : tasks_(tasks) {}

  // `error` is 0 if the call succeeded, or if that is unknown.
  void write(const OutsideWait& wait, int error, Sink& sink);
  // Only the begin, of a wait that goes on.
  void show(const OutsideWait& wait, Sink& sink);
  // Tells that the process's waits lasted at least until then.
  void show_still_waiting(const ThreadMoment& at, Sink& sink);

  [[nodiscard]] std::uint64_t count() const { return count_; }

 private:
  Record begin_of(const OutsideWait& wait);

  Tasks& tasks_;
  model::Draft draft_;
  model::PassingStack stack_;
  std::uint64_t count_ = 0;
};

}  // namespace lookback::sources
