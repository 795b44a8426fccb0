// What is known about one thread at one moment.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/kept_record.hpp"
#include "model/views.hpp"

namespace lookback::state {

enum class State : std::uint8_t {
  running,
  preempted,
  lock,       // waiting for a mutex or a read-write lock
  condition,  // waiting on a condition variable
  blocked,    // off the CPU by its own choice, for any other reason
  faulting,   // only usage tells this
  queued,     // of a request: no thread works on it
  unknown,
};

inline constexpr std::array kStates{State::running,   State::preempted, State::lock,
                                    State::condition, State::blocked,   State::faulting,
                                    State::queued,    State::unknown};

struct ThreadName {
  Origin origin;
  const SourceLabel* source = nullptr;
};

// What a thread waits for: a lock, a file, a peer, or just time. See model::WaitBegin.
struct Awaited {
  [[nodiscard]] bool is_lock() const { return model::is_lock(kind); }
  [[nodiscard]] State state() const {
    if (is_lock()) return State::lock;
    return kind == model::WaitKind::condition ? State::condition : State::blocked;
  }
  // Nothing but that one other thread can end such a wait, so a circle of them is a deadlock.
  [[nodiscard]] bool needs_its_holder() const { return is_lock() || kind == model::WaitKind::join; }
  auto operator<=>(const Awaited&) const = default;

  model::WaitKind kind = model::WaitKind::mutex;
  std::string name{};
  std::uint64_t address = 0;
  std::string call{};
  std::uint32_t holder_pid = 0;  // of a lock on a file, if it is known
  std::string outside_waker{};
};

Awaited awaited_in(const model::WaitBegin& begin);

// A thread that keeps another waiting: it holds the lock, or it is the one that will wake it.
struct Holder {
  std::uint32_t tid = 0;
  std::string function{};  // that took the lock; empty if unknown
  std::uint32_t pid = 0;   // 0 in the waiter's own process
};

struct Wait {
  model::KeptRecord begin;
  Awaited object;
  std::string_view function;  // that waits
  // Who has had the lock since `held_since`, if that is known.
  std::optional<Holder> holder;
  Time held_since;
};

struct Thread {
  // The model::thread_key() of one that keeps this thread waiting.
  [[nodiscard]] std::uint64_t key_of(const Holder& holder) const {
    return model::thread_key(model::process_key(holder.pid != 0 ? holder.pid : origin.pid, source),
                             holder.tid);
  }
  // A wait comes before what the scheduler says, since it is the reason for that.
  [[nodiscard]] State state() const {
    if (wait) return wait->object.state();
    if (!scheduled) return State::unknown;
    if (scheduled->state == model::SchedState::running) return State::running;
    return scheduled->state == model::SchedState::preempted ? State::preempted : State::blocked;
  }

  std::uint64_t key = 0;  // model::thread_key()
  Origin origin{};        // with its latest names, and no channel
  const SourceLabel* source = nullptr;
  // Neither its state nor its spans have changed since then. Empty after its exit.
  std::optional<Time> since{};
  std::optional<model::Switch> scheduled{};
  model::KeptRecord last_switch{};
  std::optional<Wait> wait{};
};

}  // namespace lookback::state
