// The state of the profile library in its process, and in each thread.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>

#include "runtime/host.hpp"

namespace lookback::profile {

// In a page that any real fork wipes, also one that skips the handlers.
struct Shared {
  // A thread whose own epoch differs must attach again. It is 0 in a new child.
  ring::Word32 epoch;
  std::atomic<ring::Header*> header;
  std::atomic<pid_t> pid;
};

struct ThreadState {
  static constexpr std::uint32_t kNoIndex = UINT32_MAX;

  [[nodiscard]] bool is_attached() const noexcept;
  [[nodiscard]] bool is_cramped(const void* frame) const noexcept {
    return reinterpret_cast<std::uintptr_t>(frame) - cramped_start < cramped_size;
  }

  // These are valid while it is attached.
  std::uint32_t epoch = UINT32_MAX;
  std::uint32_t tid = 0;
  ring::ThreadSlot* slot = nullptr;
  const ring::Profile* profile = nullptr;

  // The clock's present segment, so that a wrapper needs no call to learn the time.
  std::uint64_t start_ticks = 0;
  std::uint64_t window = 0;
  ring::TimeBase base{};
  std::uint64_t threshold_ticks = 0;

  // An alternate signal stack on which there is no room for the library's slow paths.
  std::uintptr_t cramped_start = 0;
  std::size_t cramped_size = 0;

  // See sends.cpp.
  ring::Nanos sent_at{};
  ring::Nanos silent_until{};
  ring::Nanos silence{};
  ring::Nanos typical_delay{};

  // For each of the slot's stacks.
  std::uint32_t stack_keys[ring::ThreadSlot::kStacks]{};
  std::uint8_t followers[16]{};  // the stack of the call that came next, the last time
  std::uint8_t next_stack = 0;
  bool is_attaching = false;
  bool has_ended = false;
  std::uint32_t index = kNoIndex;  // see threads.hpp
  const ring::Header* header = nullptr;
  void* handled_signal = nullptr;  // see death.cpp
  std::uint32_t samples = 0;       // how many it has taken; see interruptions.hpp
};

extern constinit thread_local ThreadState this_thread;
extern constinit std::atomic<Shared*> shared;
extern constinit std::atomic<const runtime::Host*> the_host;

inline bool ThreadState::is_attached() const noexcept {
  return epoch == shared.load(std::memory_order_relaxed)->epoch.load(std::memory_order_relaxed);
}

inline const runtime::Host& host() noexcept { return *the_host.load(std::memory_order_relaxed); }

// Gives the thread its slot, and in a forked child makes the buffer first. False if it can't.
bool attach() noexcept;
// Makes every thread attach again, and forget its stacks.
void start_new_epoch() noexcept;

// Forgets the parent's other threads. It makes no buffer, since most children soon call exec.
void start_in_child() noexcept;

// Null until the library has started, and in a child that has no buffer yet.
inline ring::Header* present_header() noexcept { return shared.load()->header.load(); }

// False in a vfork child, which shares all this with its parent and must change none of it.
bool is_own_process() noexcept;

// The parts that are on. A child that has no buffer yet has those of its parent.
std::uint32_t parts_on() noexcept;
// Starts the timers and handlers of parts that have been switched on.
void apply_parts() noexcept;

void note_obstacle(ring::Part part, ring::Obstacle obstacle) noexcept;
// For good, and in children too.
void switch_off(ring::Part part, ring::Obstacle obstacle) noexcept;
// Ends all of the library's own system calls.
void confine() noexcept;
bool is_confined() noexcept;

template <class Head>
ring::Bytes bytes_of(const Head& head) noexcept {
  return std::as_bytes(std::span(&head, 1));
}

}  // namespace lookback::profile
