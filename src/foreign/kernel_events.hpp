// What one event of LTTng or of `perf data convert` says about threads. The two tools name the same
// events and fields differently, and this is the only file that knows either's names.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <lookback/record.hpp>

namespace lookback::foreign {

// Zero and empty stand for what the event doesn't say.
struct ThreadIds {
  std::uint32_t tid = 0;
  std::uint32_t pid = 0;
  std::string_view name{};
  bool is_pid_uncertain = false;  // it may be that of a pid namespace, for one
};

// What a ThreadEvent says of its threads `own` and `subject`.
enum class Role : std::uint8_t {
  other,
  switches,   // `own` leaves the CPU in `state`, and `subject` gets it
  forks,      // `subject` is new
  describes,  // `subject` exists, perhaps only as a zombie
  exits,      // `subject` has begun to exit, and may still run and block
  execs,      // `own` has taken its leader's tid, and `subject` is the one that it had
};

// Whose event it is.
enum class Owner : std::uint8_t {
  named,    // `own`, in which the tid 0 is a CPU's idle task or no thread at all
  on_cpu,   // `own`, whose tid is that of the thread on `cpu`
  subject,  // `subject`
};

struct ThreadEvent {
  Role role = Role::other;
  bool is_kernel = false;
  Owner owner = Owner::named;
  ThreadIds own{};  // the thread in which the event happened
  ThreadIds subject{};
  std::uint32_t cpu = 0;
  std::uint64_t state = 0;
  bool is_in_namespace = false;  // the event has two different tids for its thread
};

// Its names point into the record.
ThreadEvent thread_event_of(const Record& record);

// The field prev_state of sched_switch, whose bits differ between kernels:
//
//   kernel                     dead         parked   idle    pre-empted
//   before 4.14                0x40         0x200    0x402   a bit from 0x200 up
//   4.14 and later             0x10, 0x20   0x40     0x80    0x100
//   those, with an old LTTng   0x80         0x40     0x402   0x1000
//
// Zero is runnable everywhere, and the bits up to 0x08 are ways to sleep or be stopped. The last
// row is the task's raw state, which LTTng stored until it followed the kernel's change.
class SwitchStates {
 public:
  // The kernel's release, such as "5.15.0-91-generic". It may be empty.
  explicit SwitchStates(std::string_view release);

  [[nodiscard]] bool is_runnable(std::uint64_t state) const;
  [[nodiscard]] bool is_dead(std::uint64_t state) const;

  // Whether the state is death in a numbering that this trace may turn out to have.
  [[nodiscard]] bool may_be_dead(std::uint64_t state) const;
  // Learns which numbering that is.
  void see(std::uint64_t state);
  // Once all states have been seen, for one that may be dead and was its thread's last.
  [[nodiscard]] bool was_dead(std::uint64_t state) const;

 private:
  std::pair<int, int> version_{};  // zeros if unknown
  bool is_raw_ = false;
};

}  // namespace lookback::foreign
