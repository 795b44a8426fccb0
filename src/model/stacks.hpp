// Who owns stacks. A program can have millions of distinct ones, so unlike types and frames they
// are not kept for good: a trace that is read has a pool, and a recording keeps none at all.
#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <span>
#include <vector>

#include <lookback/stack.hpp>

namespace lookback::model {

// Innermost first. The frames are interned.
using Frames = std::span<const Frame* const>;

std::vector<const Frame*> frames_of(const Stack* stack);

// Holds each distinct stack once, until it is destroyed. Any thread may use it.
class StackPool {
 public:
  // The caller of `stack` is from this pool.
  const Stack* add(Stack stack);
  // Null if there are no frames.
  const Stack* add(Frames frames, bool truncated);
  // Of a stack from anywhere, or of null.
  const Stack* copy(const Stack* stack);

 private:
  void grow();
  std::uint32_t& slot_of(const Stack& stack);

  std::mutex mutex_;
  std::deque<Stack> stacks_;
  std::vector<std::uint32_t> slots_;  // a hash table of places in stacks_, from 1
};

// The pool behind the public intern(), whose stacks last as long as the program.
StackPool& lasting_stacks();

// Room for one stack, for a record that is passed on. Whoever keeps that record must copy its
// stack.
class PassingStack {
 public:
  PassingStack() = default;
  // A copy's callers would be those of the original.
  PassingStack(const PassingStack&) = delete;
  PassingStack& operator=(const PassingStack&) = delete;
  PassingStack(PassingStack&&) = default;
  PassingStack& operator=(PassingStack&&) = default;
  ~PassingStack() = default;

  // Lasts until the next call, also if this is moved. Null if there are no frames.
  const Stack* set(Frames frames, bool truncated);
  const Stack* copy(const Stack* stack) {
    return stack != nullptr ? set(frames_of(stack), stack->truncated) : nullptr;
  }

  [[nodiscard]] std::size_t bytes() const { return stacks_.size() * sizeof(Stack); }

 private:
  std::vector<Stack> stacks_;
};

}  // namespace lookback::model
