#include "profile/waits.hpp"

#include "profile/allowance.hpp"
#include "profile/objects.hpp"
#include "profile/sampler.hpp"
#include "profile/threads.hpp"
#include "profile/unwinder.hpp"

namespace lookback::profile {
namespace {

using ring::Nanos;
using ring::ThreadSlot;
using ring::WaitKind;

// A thread with nothing to do waits in these. Files and locks always hold up some work.
bool is_idle(WaitKind kind, const ThreadSlot& slot) noexcept {
  if (is_lock(kind) || kind == WaitKind::file || kind == WaitKind::file_lock ||
      kind == WaitKind::host_name || slot.held.count != 0) {
    return false;
  }
  const runtime::Work work = host().work();
  const bool may_be_work = kind == WaitKind::sleep || kind == WaitKind::socket;
  return work == runtime::Work::none || (work == runtime::Work::maybe && !may_be_work);
}

constinit Allowance hand_overs_allowed;

// Where spans cross threads, whoever ends an idle wait may be handing one of them on.
bool may_be_hand_over(const Wait& wait, const Target& target, WaitKind kind) noexcept {
  const bool is_long = wait.until - wait.since >= 16 * least_pause();
  return (target.other_tid != 0 || kind == WaitKind::descriptor) &&
         host().work() == runtime::Work::maybe &&
         hand_overs_allowed.spend(wait.until,
                                  is_long ? Allowance::Need::high : Allowance::Need::low);
}

// The first few idle waits at each place are recorded, and any that is unusually long. The others
// are added up, and one is recorded with their sum every few seconds.
bool is_worth_recording(IdleWaits& earlier, Nanos duration) noexcept {
  constexpr std::uint32_t kFirstFew = 32;
  constexpr Nanos kLongestSum = std::chrono::seconds(10);
  const bool is_unusual = duration > 8 * earlier.typical;
  earlier.typical += (duration - earlier.typical) / 8;
  if (earlier.recorded < kFirstFew || is_unusual || earlier.unrecorded + duration >= kLongestSum) {
    ++earlier.recorded;
    return true;
  }
  earlier.unrecorded += duration;
  return false;
}

[[gnu::noinline]] void record_wait(const Wait& wait, const Target& target, Nanos duration,
                                   int error) noexcept {
  ThreadSlot& slot = *wait.slot;
  const ring::PresentWait shown = slot.wait;
  // A descriptor is idle unless it is a file's, and finding that out is itself worth sparing.
  IdleWaits& idle = entry_of_this_thread().idle[shown.stack % ThreadSlot::kStacks];
  const WaitKind guess =
      shown.kind == WaitKind::descriptor && idle.is_file ? WaitKind::file : shown.kind;
  if (is_idle(guess, slot) && !may_be_hand_over(wait, target, guess) &&
      !is_worth_recording(idle, duration)) {
    return;
  }

  Object object{shown.kind, {}};
  object.name.add({slot.object, shown.object_size});
  if (object.name.empty() && target.number != ring::kNoTarget && !is_at_address(shown.kind) &&
      shown.kind != WaitKind::child && error != EBADF) {
    name_descriptor(static_cast<int>(target.number), object);
  }
  idle.is_file = object.kind == WaitKind::file;
  if (ring::is_sending(shown.call)) object.connection = {};
  object.connection.asker = asker_of(target.number);
  Stack stack = stack_here();
  stack.add_module(shown.target_module);
  const ring::WaitHead head{
      wait.since,
      std::exchange(idle.unrecorded, {}),
      target.number,
      target.other_tid,
      error,
      shown.call,
      object.kind,
      {},
      target.woken_at != 0 ? microseconds_of(host().now().time()) - target.woken_at : 0,
      object.connection};
  host().write({ring::Evidence::wait, bytes_of(head), object.with_addresses().view(),
                stack.addresses(), stack.modules(), &slot.name});
}

}  // namespace

[[gnu::noinline]] bool begin_slowly(Wait& wait) noexcept {
  const ring::KeepErrno keep;
  if (!attach()) return false;
  apply_parts();
  ThreadSlot& slot = *this_thread.slot;
  if (!this_thread.profile->is_on(ring::Part::waits)) return false;
  const Nanos outer = slot.since.load(std::memory_order_relaxed);
  // Without a wrapper further out, the earlier call was left by longjmp or by an exception.
  if (outer != ThreadSlot::kNotWaiting && stack_here().is_inside_wrapper()) {
    if (outer == ThreadSlot::kChanging) return false;
    wait.outer_since = outer;
    wait.outer = slot.wait;
  }
  wait.slot = &slot;
  return true;
}

// Where the clock isn't the CPU's counter, the window and the threshold stay 0, and every call
// comes here and to end_slowly().
[[gnu::noinline]] void read_clock_slowly(Wait& wait) noexcept {
  const ring::KeepErrno keep;
  ThreadState& thread = this_thread;
  apply_parts();
  keep_sample_handler();
  const ring::Instant now = host().now();
  wait.since = now.time();
  if (thread.header->identity.counter_clock == 0 || now.base.scale == 0) return;
  thread.start_ticks = static_cast<std::uint64_t>(now.start);
  thread.base = now.base;
  thread.window = now.window;
  // A little less, since the scale varies. The slow path has the last word.
  thread.threshold_ticks = (std::uint64_t{thread.profile->threshold} << 32) / now.base.scale / 2;
  wait.ticks = thread.start_ticks + now.elapsed;
}

[[gnu::noinline]] std::uint8_t find_wait_stack(const Wait& wait, std::uint64_t base,
                                               std::uint32_t key) noexcept {
  ThreadState& thread = this_thread;
  std::uint8_t& follower = thread.followers[wait.slot->wait.stack % std::size(thread.followers)];
  for (std::uint8_t known = 0; known < ThreadSlot::kStacks; ++known) {
    if (thread.stack_keys[known] == key && is_present(wait.slot->stacks[known], base))
      return follower = known;
  }
  const auto take_next = [&thread] {
    return thread.next_stack =
               static_cast<std::uint8_t>((thread.next_stack + 1U) % ThreadSlot::kStacks);
  };
  std::uint8_t index = take_next();
  if (wait.outer_since != ThreadSlot::kNotWaiting && index == wait.outer.stack) index = take_next();
  learn_stack(base, wait.slot->stacks[index]);
  thread.stack_keys[index] = key;
  entry_of_this_thread().idle[index] = {};
  return follower = index;
}

[[gnu::noinline]] void describe_target(ThreadSlot& slot, const Target& target) noexcept {
  const ring::KeepErrno keep;
  if (target.is == Target::Is::plain) {
    slot.wait.target_module = module_of_variable(target.number);
    return;
  }
  Object object{slot.wait.kind, {}};
  if (target.is == Target::Is::named_at_once) {
    name_descriptor(static_cast<int>(target.number), object);
  } else if (target.is == Target::Is::socket_address) {
    name_socket_address(target.text, target.size, object);
  } else {
    copy_programs_text(static_cast<const char*>(target.text), object);
  }
  std::ranges::copy(object.name.view(), slot.object);
  slot.wait.object_size = static_cast<std::uint8_t>(object.name.view().size());
}

[[gnu::noinline]] void end_slowly(Wait& wait, const Target& target, int error) noexcept {
  const ring::KeepErrno keep;
  const ThreadState& thread = this_thread;
  // A signal handler may have forked meanwhile, or the buffer may have been replaced.
  if (!attach() || thread.slot != wait.slot) {
    wait.slot = nullptr;
    return;
  }
  wait.until = host().now().time();
  const Nanos duration = wait.until - wait.since;
  if (duration >= Nanos(thread.profile->threshold) && thread.profile->is_on(ring::Part::waits))
    record_wait(wait, target, duration, error);
  if (wait.outer_since == ThreadSlot::kNotWaiting) {
    return wait.slot->since.store(ThreadSlot::kNotWaiting, std::memory_order_relaxed);
  }
  begin_changing(*wait.slot);
  const bool has_kept_object = wait.slot->wait.object_size == 0;
  wait.slot->wait = wait.outer;
  if (!has_kept_object) wait.slot->wait.object_size = 0;
  // One more nanosecond, so that a reader whose copy spans the handler's call notices.
  show_wait(*wait.slot, wait.outer_since + Nanos(1));
}

}  // namespace lookback::profile
