// Follows the waits for locks in one process, and works out who held each lock meanwhile.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include <lookback/record.hpp>

namespace lookback::analysis {

struct Lock {
  std::string kind;  // "mutex", "read", "write" or "condition"
  std::string name;  // empty unless it is a global or static variable
  std::uint64_t address = 0;

  [[nodiscard]] bool is_condition() const { return kind == "condition"; }
  bool operator==(const Lock&) const = default;
};

class LockTracker {
 public:
  struct Wait {
    Lock lock;
    std::string function;  // that waits
    Time since{};
    // Since `held_since`, as far as is known. The tid is 0 for nobody.
    std::uint32_t holder_tid = 0;
    std::string holder_function{};
    Time held_since{};
  };

  // The holder of `wait` kept thread `waiter` waiting from Wait::held_since to `until`.
  using OnHold = std::function<void(std::uint32_t waiter, const Wait& wait, Time until)>;

  explicit LockTracker(OnHold on_hold) : on_hold_(std::move(on_hold)) {}

  // Takes the process's records in time order.
  void observe(const Record& record);
  // What still waits, as in a deadlock, has waited until `end`.
  void finish(Time end);

  // Null if the thread is not waiting.
  [[nodiscard]] const Wait* wait_of(std::uint32_t tid) const;
  // Whether a hold that began by `time` is yet to be reported, with `tid` on either side of it.
  [[nodiscard]] bool is_pending(std::uint32_t tid, Time time) const;

 private:
  void begin_wait(const Record& begin);
  void end_wait(const Record& end);
  void release(const Record& unlock);
  void report(std::uint32_t waiter, const Wait& wait, Time until) const;

  OnHold on_hold_;
  std::map<std::uint32_t, Wait> waits_;  // by tid
};

}  // namespace lookback::analysis
