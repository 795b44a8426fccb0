// The table of the process's threads. A thread's index there is also that of its slot in the
// buffer.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "ring/thread_slots.hpp"

namespace lookback::profile {

// Keeps the idle waits at one place from filling the ring. See waits.cpp.
struct IdleWaits {
  std::uint32_t recorded;
  bool is_file;  // the descriptor there was a file's, when it was last looked up
  ring::Nanos typical;
  ring::Nanos unrecorded;
};

// An entry is used again by a later thread, and its signal stack with it.
struct ThreadEntry {
  std::atomic<std::uint32_t> tid;  // 0 unless it is running
  std::atomic<int> timer;          // the kernel's id + 1; see sampler.cpp
  std::atomic<bool> is_sampleable;
  std::atomic<ring::ThreadSlot*> slot;
  void* (*start)(void*);
  void* argument;
  IdleWaits idle[ring::ThreadSlot::kStacks];
};

void prepare_threads() noexcept;

// Gives the calling thread an index, unless it has one. False if there are too many threads.
bool enter_thread() noexcept;
ThreadEntry& entry_of_this_thread() noexcept;
// Null for an index that was never used.
ThreadEntry* entry_at(std::uint32_t index) noexcept;
std::uint32_t entries_used() noexcept;

// Gives the calling thread an alternate signal stack, unless it has one.
void provide_signal_stack() noexcept;

// In a forked child.
void forget_other_threads() noexcept;

// The kernel's id of a thread that has not been joined, or 0 if it has ended.
std::uint32_t tid_of(pthread_t thread) noexcept;

void note_name(std::uint32_t tid, const char* name) noexcept;

}  // namespace lookback::profile
