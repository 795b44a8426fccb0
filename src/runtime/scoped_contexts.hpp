// The values that LOOKBACK_CONTEXT has put on a thread or a task. They are copies, off the stack,
// so that a longjmp leaves nothing dangling.
//
// A value goes to the task that the thread works on, and there it always shows. Without a task it
// goes to the thread, which may be running fibers or coroutines unknown to the library. There it
// shows only on events that are provably inside its scope (see stacks.hpp), and is otherwise
// counted as left out. Scopes may then end in any order and on any thread. So each value has a slot
// with a token that is never the same twice in a row, and the memory of a set is reused but never
// unmapped: a late or repeated end finds no token to match, and does nothing.
//
// While it is plain which values a thread's events have, they are stored only when they change, and
// the events take the inline path.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include "runtime/sites.hpp"

namespace lookback::runtime {

struct Seat;
struct Thread;

struct ScopedValue {
  enum class Origin : std::uint8_t {
    stack,          // a scope on some stack
    threads_stack,  // in a task, a scope on the stack of `thread`, which can't move to another
    coroutine,      // a scope that may be suspended at any time
    inherited,      // a copy, for the task's whole life
  };

  // An inherited value may outlive its site's plugin. It has no site, but its type in `process`.
  Site* site;
  const Process* process;
  ring::TypeId type;
  Origin origin;
  std::optional<std::uint8_t> trace_flags;  // only LOOKBACK_TRACE's value has them
  std::uint32_t size;
  std::uint32_t excess_before;
  std::uint64_t key;    // a hash
  std::uint64_t order;  // greater for an inner value
  std::uintptr_t frame;
  const Thread* thread;
  std::byte bytes[496];
};

struct ScopedContexts {
  static constexpr std::uint32_t kMost = 16;
  // A slot's token is one of these, or else the value is complete.
  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kClaimed = 1;

  std::atomic<std::uint32_t> tokens[kMost];
  // Of a task's value: the events that are being written with it. Its slot is not reused meanwhile.
  std::atomic<std::uint32_t> readers[kMost];
  std::atomic<std::uint32_t> slots_used;  // no slot from here on has a token
  std::atomic<std::uint32_t> excess;      // values that found no slot
  std::atomic<std::uint32_t> generation;  // changes when the set is given back
  std::atomic<Seat*> standing_on;         // of a task: whose inline path counts on its values
  std::atomic<std::uint64_t> pushes;
  std::atomic<std::uint64_t> next_spare;
  ScopedValue values[kMost];
};

// The values that an event of this thread has now, outermost first.
class VisibleContexts {
 public:
  // `frame` is that of a function near the entry of the library.
  explicit VisibleContexts(const void* frame) noexcept;
  VisibleContexts(const VisibleContexts&) = delete;
  VisibleContexts& operator=(const VisibleContexts&) = delete;
  ~VisibleContexts();

  [[nodiscard]] std::span<const ScopedValue* const> values() const noexcept {
    return {values_, count_};
  }
  [[nodiscard]] std::uint32_t left_out() const noexcept { return left_out_; }
  // Whether the thread's later events will have the same, until it begins or ends a scope.
  [[nodiscard]] bool is_lasting() const noexcept;

 private:
  void collect(ScopedContexts& contexts) noexcept;
  void keep_provable(const Thread& thread, std::uintptr_t frame) noexcept;

  std::uintptr_t frame_;
  ScopedContexts* task_ = nullptr;
  std::uint32_t read_slots_ = 0;  // a bit for each whose `readers` counts this
  std::uint32_t left_out_ = 0;
  std::size_t count_ = 0;
  const ScopedValue* values_[ScopedContexts::kMost];
};

// Its type in this process. There is none for a value that was inherited before a fork.
std::optional<ring::TypeId> type_of(Process& process, const ScopedValue& value) noexcept;

// As lookback_v2_push_context().
std::uint64_t push_trace_id(Site& site, const lookback_v1_part& id, std::uint8_t flags,
                            std::uintptr_t scope) noexcept;

// Null if there is no memory.
ScopedContexts* take_contexts() noexcept;
void give_back_contexts(ScopedContexts& contexts) noexcept;

// Takes a slot, and gives its value an order. Null if all are taken.
ScopedValue* claim_value(ScopedContexts& contexts) noexcept;
// Returns its token.
std::uint32_t publish_value(ScopedContexts& contexts, const ScopedValue& value) noexcept;

// The set of the task that the thread works on, or null.
ScopedContexts* task_of(Thread& thread) noexcept;

// Call it when the values may have changed.
void note_scoped_contexts(Thread& thread) noexcept;

void release_scoped_contexts() noexcept;

}  // namespace lookback::runtime
