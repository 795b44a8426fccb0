// Which scoped contexts an event has, and the tasks that carry them. See scoped_contexts.hpp.
#include "runtime/scoped_contexts.hpp"
#include "runtime/stacks.hpp"
#include "runtime/thread.hpp"

namespace lookback::runtime {
namespace {

// The inline path can't see a switch of stacks. So a program's first events with contexts are all
// checked, and one sign of fibers keeps it so for good.
constexpr std::uint32_t kCheckedEvents = 256;
std::atomic<std::uint32_t> checked_events;
std::atomic<bool> has_fibers;

// On one stack, each frame is below those before it. If that isn't so within the thread's own
// stack, the program has carved the stacks of its fibers out of it, or has left scopes by longjmp.
bool is_one_chain(std::span<const ScopedValue* const> values, std::uintptr_t frame) noexcept {
  for (auto value = values.rbegin(); value != values.rend(); ++value) {
    if ((*value)->origin != ScopedValue::Origin::stack || !is_on_threads_stack((*value)->frame))
      continue;
    if ((*value)->frame < frame && !are_near((*value)->frame, frame)) return false;
    frame = (*value)->frame;
  }
  return true;
}

bool is_in_scope(const ScopedValue& value, std::span<const ScopedValue* const> all,
                 std::uintptr_t frame) noexcept {
  if (value.origin == ScopedValue::Origin::coroutine) return false;
  if (are_near(value.frame, frame)) return true;
  if (!is_on_threads_stack(value.frame)) return false;
  if (is_on_threads_stack(frame)) return is_one_chain(all, frame);
  // A signal handler continues the code that it has interrupted.
  return is_on_signal_stack() && is_one_chain(all, 0);
}

void inherit(ScopedContexts& task, Process& process) noexcept {
  const VisibleContexts visible(__builtin_frame_address(0));
  task.excess.store(visible.left_out());
  for (const ScopedValue* const value : visible.values()) {
    const std::optional<ring::TypeId> type = type_of(process, *value);
    ScopedValue* const copy = type ? claim_value(task) : nullptr;
    if (copy == nullptr) {
      task.excess.fetch_add(1);
      continue;
    }
    copy->site = nullptr;
    copy->process = &process;
    copy->type = *type;
    copy->origin = ScopedValue::Origin::inherited;
    copy->trace_flags = value->trace_flags;
    copy->size = value->size;
    copy->key = value->key;
    std::memcpy(copy->bytes, value->bytes, value->size);
    publish_value(task, *copy);
  }
}

}  // namespace

VisibleContexts::VisibleContexts(const void* frame) noexcept
    : frame_(reinterpret_cast<std::uintptr_t>(frame)) {
  Thread& thread = this_thread();
  if (!thread.has_scoped) return;
  task_ = task_of(thread);
  if (ScopedContexts* const contexts = task_ != nullptr ? task_ : thread.scoped) collect(*contexts);
  // Another thread has ended the last scope, or destroyed the task.
  if (count_ == 0 && left_out_ == 0) note_scoped_contexts(thread);
  keep_provable(thread, frame_);
}

bool VisibleContexts::is_lasting() const noexcept {
  if (task_ != nullptr) {
    Seat* const seat = this_thread().seat;
    Seat* known = nullptr;
    return left_out_ == 0 && seat != nullptr &&
           (task_->standing_on.compare_exchange_strong(known, seat) || known == seat);
  }
  if (has_fibers.load(std::memory_order_relaxed)) return false;
  if (left_out_ == 0 && checked_events.load(std::memory_order_relaxed) < kCheckedEvents) {
    checked_events.fetch_add(1, std::memory_order_relaxed);
    return false;
  }
  if (left_out_ == 0 && is_on_threads_stack(frame_)) return true;
  if (left_out_ != 0 || !is_on_signal_stack()) has_fibers.store(true, std::memory_order_relaxed);
  return false;
}

VisibleContexts::~VisibleContexts() {
  for (std::uint32_t slots = read_slots_; slots != 0; slots &= slots - 1)
    task_->readers[std::countr_zero(slots)].fetch_sub(1);
}

void VisibleContexts::collect(ScopedContexts& contexts) noexcept {
  left_out_ = contexts.excess.load();
  for (std::uint32_t slot = 0; slot < contexts.slots_used.load(); ++slot) {
    if (contexts.tokens[slot].load() <= ScopedContexts::kClaimed) continue;
    // A task that has just been handed on runs on two threads for a moment.
    // Pairs with: claim_value() [readers].
    if (task_ != nullptr) {
      contexts.readers[slot].fetch_add(1);
      read_slots_ |= 1U << slot;
      if (contexts.tokens[slot].load() <= ScopedContexts::kClaimed) continue;
    }
    const ScopedValue& value = contexts.values[slot];
    std::size_t at = count_++;
    for (; at != 0 && values_[at - 1]->order > value.order; --at) values_[at] = values_[at - 1];
    values_[at] = &value;
  }
}

void VisibleContexts::keep_provable(const Thread& thread, std::uintptr_t frame) noexcept {
  std::uint32_t provable = 0;
  for (std::size_t at = 0; at < count_; ++at) {
    const ScopedValue& value = *values_[at];
    if (task_ != nullptr
            ? value.origin != ScopedValue::Origin::threads_stack || value.thread == &thread
            : is_in_scope(value, values(), frame)) {
      provable |= 1U << at;
    } else {
      ++left_out_;
    }
  }
  std::uint32_t kept = provable;
  for (std::size_t at = 0; at < count_; ++at) {
    // An inner value hides an outer one. One that may be in force, unprovably, hides them all.
    const bool is_provable = (provable >> at & 1) != 0;
    const bool may_be_running =
        !is_provable && task_ == nullptr && values_[at]->origin == ScopedValue::Origin::coroutine;
    const std::size_t hidden = is_provable ? at : may_be_running ? count_ : 0;
    for (std::size_t other = 0; other < hidden; ++other) {
      if (values_[other]->key == values_[at]->key) kept &= ~(1U << other);
    }
  }
  for (count_ = 0; kept != 0; kept &= kept - 1) values_[count_++] = values_[std::countr_zero(kept)];
}

std::optional<ring::TypeId> type_of(Process& process, const ScopedValue& value) noexcept {
  if (value.site == nullptr)
    return value.process == &process ? std::optional(value.type) : std::nullopt;
  const BoundSite bound = look_up(process, *value.site);
  return bound.has_type() ? std::optional(bound.type()) : std::nullopt;
}

}  // namespace lookback::runtime

int lookback_create_task(lookback_task** task) noexcept {
  using namespace lookback::runtime;
  [[maybe_unused]] const lookback::ring::Uninstrumented unwatched;
  if (task == nullptr) return EINVAL;
  ScopedContexts* const contexts = take_contexts();
  *task = reinterpret_cast<lookback_task*>(contexts);
  if (contexts == nullptr) return ENOMEM;
  if (Process* const process = this_thread().has_scoped ? current_process() : nullptr)
    inherit(*contexts, *process);
  return 0;
}

lookback_task* lookback_switch_task(lookback_task* task) noexcept {
  using namespace lookback::runtime;
  Thread& thread = this_thread();
  ScopedContexts* const before = task_of(thread);
  if (before != nullptr && before->standing_on.load(std::memory_order_relaxed) == thread.seat)
    before->standing_on.store(nullptr, std::memory_order_relaxed);
  auto* const next = reinterpret_cast<ScopedContexts*>(task);
  thread.task = next;
  thread.task_generation = next != nullptr ? next->generation.load() : 0;
  note_scoped_contexts(thread);
  return reinterpret_cast<lookback_task*>(before);
}

void lookback_destroy_task(lookback_task* task) noexcept {
  using namespace lookback::runtime;
  if (task == nullptr) return;
  give_back_contexts(*reinterpret_cast<ScopedContexts*>(task));
  note_scoped_contexts(this_thread());
}
