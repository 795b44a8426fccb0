// What every wrapper of a blocking call does around it.
//
// Before the call it shows the wait in the thread's slot. Afterwards it reads the clock again, and
// only if the call was long does it look up the file or peer and write a record. All of that is
// inline, since it runs for each system call of the program.
//
// Nothing here has a destructor, so a cancelled thread unwinds through a wrapper as through libc.
#pragma once

#include <cerrno>
#include <cstdint>
#include <type_traits>

#include "profile/library.hpp"
#include "profile/notes.hpp"
#include "profile/sends.hpp"

namespace lookback::profile {

// What a call waits for. Pointers are the program's, and so may be bad.
struct Target {
  enum class Is : std::uint8_t { plain, path, socket_address, named_at_once };

  static Target none() noexcept { return {ring::kNoTarget}; }
  static Target descriptor(long fd) noexcept {
    return {fd >= 0 ? static_cast<std::uint64_t>(fd) : ring::kNoTarget};
  }
  // For calls that are slow anyway. The name then outlives a kill, which the descriptor doesn't.
  static Target slow_descriptor(int fd) noexcept {
    return {descriptor(fd).number, Is::named_at_once};
  }
  static Target path(const char* text) noexcept { return {ring::kNoTarget, Is::path, 0, text}; }
  static Target at(const void* address) noexcept {
    return {reinterpret_cast<std::uintptr_t>(address)};
  }

  std::uint64_t number;
  Is is = Is::plain;
  std::uint32_t size = 0;  // of a socket's address
  const void* text = nullptr;
  std::uint32_t other_tid = 0;  // or a pid
  std::uint32_t woken_at = 0;   // see Note; 0 if it is unknown
};

struct Wait {
  ring::ThreadSlot* slot;  // null if the call is not followed
  std::uint64_t ticks;
  ring::Nanos since;
  ring::Nanos until;  // the same, unless the call was long
  // A signal handler may make a call in the middle of another, which is then shown again.
  ring::Nanos outer_since;
  ring::PresentWait outer;
};

bool begin_slowly(Wait& wait) noexcept;
void read_clock_slowly(Wait& wait) noexcept;
std::uint8_t find_wait_stack(const Wait& wait, std::uint64_t base, std::uint32_t key) noexcept;
void describe_target(ring::ThreadSlot& slot, const Target& target) noexcept;
void end_slowly(Wait& wait, const Target& target, int error) noexcept;

// Each word is read only if those before it are unchanged, and so lead to it.
[[gnu::always_inline]] inline bool is_present(const ring::KnownStack& stack,
                                              std::uint64_t base) noexcept {
  if (stack.base != base) return false;
  for (std::size_t at = 0, count = stack.count; at < count; ++at) {
    if (*reinterpret_cast<const volatile std::uint64_t*>(base + stack.offsets[at]) !=
        stack.words[at])
      return false;
  }
  return true;
}

// `frame` is the wrapper's frame record, which has its caller's frame pointer and return address.
[[gnu::always_inline]] inline void begin_wait(Wait& wait, const void* frame, ring::Call call,
                                              const Target& target) noexcept {
  ThreadState& thread = this_thread;
  wait.outer_since = ring::ThreadSlot::kNotWaiting;
  wait.slot = thread.slot;
  if (!thread.is_attached() || !thread.profile->is_on(ring::Part::waits) ||
      thread.slot->since.load(std::memory_order_relaxed) != ring::ThreadSlot::kNotWaiting)
      [[unlikely]] {
    wait.slot = nullptr;
    if (thread.is_cramped(frame) || !begin_slowly(wait)) return;
  }
  ring::ThreadSlot& slot = *wait.slot;
  begin_changing(slot);

  const auto base = reinterpret_cast<std::uintptr_t>(frame);
  const auto key =
      static_cast<std::uint32_t>(base ^ static_cast<const std::uint64_t*>(frame)[1] << 4) | 1;
  // A program makes its calls in much the same order each time.
  std::uint8_t stack = thread.followers[slot.wait.stack % std::size(thread.followers)];
  if (thread.stack_keys[stack] != key || !is_present(slot.stacks[stack], base)) [[unlikely]] {
    if (thread.is_cramped(frame)) {
      slot.since.store(ring::ThreadSlot::kNotWaiting, std::memory_order_relaxed);
      wait.slot = nullptr;
      return;
    }
    stack = find_wait_stack(wait, base, key);
  }
  slot.wait = {target.number, target.other_tid, {}, call, kind_of(call), stack, 0};
  if (target.is != Target::Is::plain || is_at_address(kind_of(call))) describe_target(slot, target);

  wait.ticks = lookback_detail_ticks();
  const std::uint64_t elapsed = wait.ticks - thread.start_ticks;
  wait.since = thread.base.after(static_cast<std::uint32_t>(elapsed));
  if (elapsed >= thread.window) [[unlikely]]
    read_clock_slowly(wait);
  show_wait(slot, wait.since);
}

// `error_of()` gives the call's error number, or 0. It may also complete the target.
template <class ErrorOf>
[[gnu::always_inline]] inline void end_wait(Wait& wait, const Target& target,
                                            ErrorOf error_of) noexcept {
  if (wait.slot == nullptr) [[unlikely]]
    return;
  const ThreadState& thread = this_thread;
  wait.until = wait.since;
  if (lookback_detail_ticks() - wait.ticks >= thread.threshold_ticks || !thread.is_attached() ||
      wait.outer_since != ring::ThreadSlot::kNotWaiting) [[unlikely]] {
    return end_slowly(wait, target, error_of());
  }
  wait.slot->since.store(ring::ThreadSlot::kNotWaiting, std::memory_order_relaxed);
}

// These tell from a call's result whether it failed.
inline constexpr auto kSetsErrno = [](auto result, Target& /*target*/) {
  return result < 0 ? errno : 0;
};
inline constexpr auto kReturnsError = [](int result, Target& /*target*/) { return result; };

template <class Block, class Judge = decltype(kSetsErrno)>
[[gnu::always_inline]] inline auto wait_in(ring::Call call, Target target, Block block,
                                           Judge judge = {}) {
  Wait wait;
  begin_wait(wait, __builtin_frame_address(0), call, target);
  const auto result = block();
  end_wait(wait, target, [&] { return judge(result, target); });
  if constexpr (std::is_signed_v<decltype(result)>) {
    if (ring::is_sending(call) && result > 0 && wait.slot != nullptr)
      note_sent(target.number, wait.since);
    if (ring::is_receiving(call) && result > 0 && wait.slot != nullptr)
      note_received(target.number, wait.until);
  }
  return result;
}

// For a wait that another thread ends with a call that has note_wake() in it.
template <class Block, class Judge>
[[gnu::always_inline]] inline auto wait_to_be_woken(ring::Call call, const void* address,
                                                    Block block, Judge judge) {
  Note& note = note_for(address);
  const Note::Wakes before = note.wakes.load(std::memory_order_relaxed);
  note.waiters.fetch_add(1);
  const auto result = wait_in(call, Target::at(address), block, [&](auto outcome, Target& target) {
    const int error = judge(outcome, target);
    if (error == 0) target.other_tid = note.waker_since(address, before);
    if (target.other_tid != 0) target.woken_at = note.woken_at.load(std::memory_order_relaxed);
    return error;
  });
  note.waiters.fetch_sub(1);
  return result;
}

}  // namespace lookback::profile
