// Follows the threads of another tool's trace from fork to exit. The kernel reuses tids, so the
// unit here is a life: one thread's use of a tid.
//
// A trace often tells a thread's process only after its first events, and only the rest of the
// trace shows which event is its last. So a kernel trace is read twice. Both passes feed every
// record to a LifeTracker, which numbers the lives in the same way, and the second pass looks up by
// that number what the first one found.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include <lookback/record.hpp>

#include "foreign/kernel_events.hpp"

namespace lookback::foreign {

struct Life {
  enum class Phase : std::uint8_t {
    alive,
    doubtful,  // its latest state is death in some numbering of states
    exiting,
    ended,
  };

  std::size_t number = 0;
  std::uint32_t tid = 0;
  std::uint32_t pid = 0;  // 0 while unknown
  std::string name{};
  Phase phase = Phase::alive;
  bool is_pid_certain = false;  // it is the kernel's own, and not a namespace's
  std::uint64_t last = 0;       // the number of its latest record, or of the one that ended it
  std::uint64_t state = 0;      // in which it last left a CPU
};

// What the first pass found.
struct Survey {
  struct End {
    std::uint64_t record;
    std::size_t life;
    auto operator<=>(const End&) const = default;
  };

  std::deque<Life> lives{};
  std::vector<End> ends{};  // in order
  std::vector<std::string> notes{};
};

class LifeTracker {
 public:
  // The threads that a record is about. Each is null for none, and for a CPU's idle task.
  struct Step {
    const Life* own = nullptr;
    const Life* next = nullptr;  // that a switch gives the CPU to
  };

  explicit LifeTracker(std::string_view kernel_release) : states_(kernel_release) {}

  Step take(const ThreadEvent& event, Time time);
  void take_kernel_loss(const Loss& loss);

  // The number of the latest event, from 1.
  [[nodiscard]] std::uint64_t record() const { return record_; }
  [[nodiscard]] const SwitchStates& states() const { return states_; }
  // The latest life of a tid, if any.
  [[nodiscard]] const Life* find(std::uint32_t tid) const;

  Survey finish() &&;

 private:
  // What a record shows of a thread.
  enum class Sight : std::uint8_t {
    born,
    running,
    in_kernel,  // some of the scheduler's events still follow a thread's last switch
    listed,     // a state dump lists zombies too
  };

  static Sight sight_of_subject(Role role);
  Life* meet(const ThreadIds& ids, Sight sight);
  [[nodiscard]] bool is_another(const Life& life, const ThreadIds& ids, Sight sight) const;
  void take_switch(const ThreadEvent& event, Time time, Life* previous);

  SwitchStates states_;
  std::deque<Life> lives_;
  std::unordered_map<std::uint32_t, Life*> latest_;           // by tid
  std::unordered_map<std::uint32_t, std::uint32_t> running_;  // the tid on each CPU
  std::uint64_t record_ = 0;
  std::uint64_t record_before_loss_ = 0;
  Time blind_until_ = Time::min();
  std::uint64_t switches_ = 0;
  std::uint64_t unexpected_switches_ = 0;
  bool has_namespace_ = false;
};

}  // namespace lookback::foreign
