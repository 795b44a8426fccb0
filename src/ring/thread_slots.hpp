// A thread's slot shows from outside what it is waiting in, also after the process is killed.
//
// The thread fills the slot before every call that may block, since it can't know which one will.
// Walking its stack each time would cost more than many such calls. So the slot keeps the last few
// stacks, each as the words of stack memory that its walk depended on. If those words are all still
// the same, then so is the stack, and the thread only has to store that stack's number.
//
// `since` works as a sequence lock. The thread changes the rest of a wait only while `since` is not
// a time, and no two waits have the same time. A reader that finds one time before and after its
// copy therefore has a whole wait. A thread that is killed at any step leaves that, or no wait.
#pragma once

#include <algorithm>
#include <cstring>

#include "ring/buffer.hpp"
#include "ring/evidence.hpp"
#include "ring/sanitizer.hpp"

namespace lookback::ring {

inline constexpr std::uint32_t kMaxThreadSlots = 4096;
// These are mapped with the rings.
inline constexpr std::uint32_t kFirstThreadSlots = 16;
inline constexpr std::uint32_t kMaxStackModules = 10;
// The bits of a return address above these may hold a signature.
inline constexpr std::uint64_t kAddressMask = UINT64_MAX >> 16;

struct KnownStack {
  static constexpr std::uint32_t kMaxWords = 64;

  std::uint64_t base;    // the address from which `offsets` count
  std::uint64_t frames;  // a bit for each word that is a return address
  std::uint8_t count;
  std::uint8_t is_cut;
  std::uint8_t module_count;
  std::uint8_t reserved[5];
  EntryOffset modules[kMaxStackModules];
  std::uint32_t offsets[kMaxWords];
  std::uint64_t words[kMaxWords];
};

// The locks that a thread holds, the latest last. Past the limit the earliest is forgotten.
struct HeldLocks {
  static constexpr std::uint32_t kMost = 12;

  struct Held {
    std::uint64_t lock;
    std::uint64_t site;  // the return address of the call that took it
  };

  std::uint64_t count;
  Held locks[kMost];
};

struct PresentWait {
  std::uint64_t target;
  std::uint32_t other_tid;
  EntryOffset target_module;
  Call call;
  WaitKind kind;
  std::uint8_t stack;
  std::uint8_t object_size;
};

struct alignas(64) ThreadSlot {
  static constexpr Nanos kNotWaiting{0};
  static constexpr Nanos kChanging{-1};
  static constexpr std::uint32_t kStacks = 9;

  std::atomic<Nanos> since;
  PresentWait wait;
  Word32 tid;  // 0 while the slot is free
  ThreadName name;
  HeldLocks held;
  char object[255];
  alignas(64) KnownStack stacks[kStacks];
  std::byte reserved[192];
};

static_assert(sizeof(KnownStack) == 832 && sizeof(ThreadSlot) == 8 * kKiB);
static_assert(offsetof(ThreadSlot, tid) == 32 && offsetof(ThreadSlot, held) == 56);
static_assert(offsetof(ThreadSlot, object) == 256 && offsetof(ThreadSlot, stacks) == 512);

// Pairs with: read_slot() [since].
inline void begin_changing(ThreadSlot& slot) noexcept {
  slot.since.store(ThreadSlot::kChanging, std::memory_order_relaxed);
#if !defined(__SANITIZE_THREAD__)
  std::atomic_thread_fence(std::memory_order_release);
#endif
  LOOKBACK_TEST_POINT("slot.changing");
}

// Pairs with: read_slot() [since].
inline void show_wait(ThreadSlot& slot, Nanos since) noexcept {
  LOOKBACK_TEST_POINT("slot.filled");
  slot.since.store(since, std::memory_order_release);
}

// Copies a slot to private memory, and returns false if it is free. The copy shows no wait if the
// thread went on meanwhile. Its counts are within their limits.
inline bool read_slot(const ThreadSlot& slot, ThreadSlot& copy) noexcept {
  [[maybe_unused]] const Speculation checked_below;
  const std::uint32_t tid = slot.tid.load(std::memory_order_acquire);
  const Nanos since = slot.since.load(std::memory_order_acquire);
  std::memcpy(static_cast<void*>(&copy), &slot, offsetof(ThreadSlot, stacks));
  const std::uint32_t index = copy.wait.stack %= ThreadSlot::kStacks;
  KnownStack& stack = copy.stacks[index] = slot.stacks[index];
  LOOKBACK_TEST_POINT("slot.copied");
#if !defined(__SANITIZE_THREAD__)
  std::atomic_thread_fence(std::memory_order_acquire);
#endif
  const bool is_whole = since > Nanos{} && slot.since.load(std::memory_order_relaxed) == since;
  copy.since.store(is_whole ? since : ThreadSlot::kNotWaiting);
  copy.held.count = std::min<std::uint64_t>(copy.held.count, HeldLocks::kMost);
  stack.count = std::min<std::uint8_t>(stack.count, KnownStack::kMaxWords);
  stack.module_count = std::min<std::uint8_t>(stack.module_count, kMaxStackModules);
  return tid != 0 && slot.tid.load(std::memory_order_relaxed) == tid && copy.tid.load() == tid;
}

}  // namespace lookback::ring
