#include "profile/threads.hpp"

#include <pthread.h>
#include <sys/auxv.h>
#include <threads.h>

#include "preload/next.hpp"
#include "profile/library.hpp"
#include "profile/sampler.hpp"
#include "runtime/fatal_signals.hpp"
#include "runtime/identity.hpp"
#include "runtime/stacks.hpp"

namespace lookback::profile {
namespace {

// An entry's memory is its signal stack, with a guard page below and the entry above.
constexpr std::size_t kEntryRoom = 1024;
constexpr std::size_t kStackRoom = runtime::kSignalStackSize - kEntryRoom;
static_assert(sizeof(ThreadEntry) <= kEntryRoom);

constexpr std::uint32_t kBits = 64;
constinit ring::Word64 taken[ring::kMaxThreadSlots / kBits]{};
constinit std::atomic<ThreadEntry*> entries[ring::kMaxThreadSlots]{};
constinit ring::Word32 used{0};
constinit pthread_key_t end_key{};

void release_index(std::uint32_t index) noexcept {
  taken[index / kBits].fetch_and(~(std::uint64_t{1} << index % kBits));
}

std::uint32_t take_free_bit() noexcept {
  for (std::uint32_t word = 0; word < std::size(taken); ++word) {
    for (std::uint64_t bits = taken[word].load(); bits != UINT64_MAX;) {
      const auto bit = static_cast<std::uint32_t>(std::countr_one(bits));
      if (taken[word].compare_exchange_weak(bits, bits | std::uint64_t{1} << bit))
        return word * kBits + bit;
    }
  }
  return ThreadState::kNoIndex;
}

std::uint32_t take_index() noexcept {
  const std::uint32_t index = take_free_bit();
  if (index == ThreadState::kNoIndex || entries[index].load() != nullptr) return index;
  std::byte* const memory = runtime::map_private(runtime::kSignalStackSize);
  if (memory == nullptr) {
    release_index(index);
    return ThreadState::kNoIndex;
  }
  syscall(SYS_mmap, memory, ring::page_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
          -1, 0);
  entries[index].store(reinterpret_cast<ThreadEntry*>(memory + kStackRoom));
  ring::raise_to(used, index + 1);
  return index;
}

stack_t own_signal_stack() noexcept {
  const std::size_t size = kStackRoom - ring::page_size();
  return {reinterpret_cast<std::byte*>(&entry_of_this_thread()) - size, 0, size};
}

int change_signal_stack(const stack_t* fresh, stack_t* old) noexcept {
  return LOOKBACK_NEXT(sigaltstack)(fresh, old);
}

// A sample may interrupt a handler of the program's own, and then both need room there.
bool has_room_for_samples(const stack_t& stack) noexcept {
  constexpr unsigned long kSignalFrameSize = 51;  // AT_MINSIGSTKSZ
  constexpr std::size_t kForHandlers = 16 * ring::kKiB;
  return stack.ss_size >= 2 * getauxval(kSignalFrameSize) + kForHandlers;
}

void on_thread_end(void* /*unused*/) noexcept {
  const ring::KeepErrno keep;
  ThreadState& thread = this_thread;
  const bool has_slot = thread.header != nullptr && thread.header == present_header();
  thread.has_ended = true;
  thread.epoch = UINT32_MAX;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (has_slot) thread.slot->tid.store(0);
  // Its signal stack can't be taken back then, so no other thread may get the entry.
  if (is_confined()) return;
  ThreadEntry& entry = entry_of_this_thread();
  entry.tid.store(0);
  entry.slot.store(nullptr);
  stop_sampling(entry);
  const stack_t none{nullptr, SS_DISABLE, 0};
  stack_t old{};
  if (change_signal_stack(&none, &old) != 0) return;
  if (old.ss_sp != own_signal_stack().ss_sp && (old.ss_flags & SS_DISABLE) == 0)
    change_signal_stack(&old, nullptr);
  release_index(std::exchange(thread.index, ThreadState::kNoIndex));
}

void begin_thread(std::uint32_t index) noexcept {
  this_thread.index = index;
  ThreadEntry& entry = entry_of_this_thread();
  std::ranges::fill(entry.idle, IdleWaits{});
  entry.is_sampleable.store(false);
  entry.tid.store(tid_of(pthread_self()));
  pthread_setspecific(end_key, &entry);
  if ((parts_on() & (bit_of(ring::Part::crash) | bit_of(ring::Part::samples))) != 0)
    provide_signal_stack();
}

[[gnu::noinline]] void begin_created_thread(std::uint32_t index) noexcept {
  const ring::KeepErrno keep;
  this_thread.is_attaching = true;
  begin_thread(index);
  this_thread.is_attaching = false;
  attach();
}

// It ends in a jump, and so leaves no frame of its own under the program's function.
void* run_thread(void* number) {
  const auto index = static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(number));
  begin_created_thread(index);
  const ThreadEntry& entry = *entries[index].load();
  return entry.start(entry.argument);
}

template <class To, class From>
To as_function(From function) noexcept {
  return reinterpret_cast<To>(reinterpret_cast<void (*)()>(function));
}

template <class Create>
int create_thread(void* (*start)(void*), void* argument, Create create) {
  const std::uint32_t index = attach() ? take_index() : ThreadState::kNoIndex;
  if (index == ThreadState::kNoIndex) return create(start, argument);
  entry_at(index)->start = start;
  entry_at(index)->argument = argument;
  const int error = create(run_thread, reinterpret_cast<void*>(std::uintptr_t{index}));
  if (error != 0) release_index(index);
  return error;
}

}  // namespace

void prepare_threads() noexcept { pthread_key_create(&end_key, on_thread_end); }

bool enter_thread() noexcept {
  if (this_thread.index == ThreadState::kNoIndex) {
    const std::uint32_t index = take_index();
    if (index == ThreadState::kNoIndex) return false;
    begin_thread(index);
  }
  entry_of_this_thread().slot.store(host().slot(this_thread.index));
  return true;
}

ThreadEntry& entry_of_this_thread() noexcept { return *entries[this_thread.index].load(); }

ThreadEntry* entry_at(std::uint32_t index) noexcept { return entries[index].load(); }

std::uint32_t entries_used() noexcept { return used.load(); }

void provide_signal_stack() noexcept {
  stack_t stack{};
  if (this_thread.index == ThreadState::kNoIndex || change_signal_stack(nullptr, &stack) != 0)
    return;
  if ((stack.ss_flags & SS_DISABLE) != 0) {
    stack = own_signal_stack();
    if (change_signal_stack(&stack, nullptr) != 0) return;
  }
  const auto start = reinterpret_cast<std::uintptr_t>(stack.ss_sp);
  const bool is_small = !has_room_for_samples(stack);
  this_thread.cramped_start = start;
  this_thread.cramped_size = is_small ? stack.ss_size : 0;
  // A local array stays installed after its function has returned, and is then in other use.
  const bool is_local =
      stack.ss_sp != own_signal_stack().ss_sp && runtime::is_on_threads_stack(start);
  entry_of_this_thread().is_sampleable.store(!is_small && !is_local);
  if (is_small || is_local) return note_obstacle(ring::Part::samples, ring::Obstacle::small_stack);
  start_sampling_this_thread();
}

void forget_other_threads() noexcept {
  for (std::uint32_t index = 0; index < entries_used(); ++index) {
    ThreadEntry* const entry = entry_at(index);
    if (entry == nullptr) continue;
    const bool is_own = index == this_thread.index;
    entry->tid.store(is_own ? static_cast<std::uint32_t>(getpid()) : 0);
    entry->timer.store(0);
    entry->slot.store(nullptr);
    if (!is_own) release_index(index);
  }
}

std::uint32_t tid_of(pthread_t thread) noexcept { return runtime::tid_known_to_libc(thread); }

void note_name(std::uint32_t tid, const char* name) noexcept {
  for (std::uint32_t index = 0; index < entries_used() && present_header() != nullptr; ++index) {
    const ThreadEntry* const entry = entry_at(index);
    ring::ThreadSlot* const slot =
        entry != nullptr && entry->tid == tid ? entry->slot.load() : nullptr;
    if (slot != nullptr)
      ring::set_text(slot->name.text, {name, strnlen(name, sizeof slot->name.text - 1)});
  }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved

LOOKBACK_INTERPOSE int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                      void* (*start)(void*), void* argument) noexcept {
  return create_thread(start, argument, [=](void* (*first)(void*), void* given) {
    return LOOKBACK_NEXT(pthread_create)(thread, attributes, first, given);
  });
}

// Its function returns an int, in the same register.
LOOKBACK_INTERPOSE int thrd_create(thrd_t* thread, thrd_start_t start, void* argument) {
  static_assert(thrd_success == 0);
  return create_thread(
      as_function<void* (*)(void*)>(start), argument, [=](void* (*first)(void*), void* given) {
        return LOOKBACK_NEXT(thrd_create)(thread, as_function<thrd_start_t>(first), given);
      });
}

// It may start a thread of libc's own.
LOOKBACK_INTERPOSE int timer_create(clockid_t clock, sigevent* event, timer_t* timer) noexcept {
  const int result = LOOKBACK_NEXT(timer_create)(clock, event, timer);
  keep_sample_handler();
  return result;
}

LOOKBACK_INTERPOSE int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  const int error = LOOKBACK_NEXT(pthread_setname_np)(thread, name);
  if (error == 0) note_name(tid_of(thread), name);
  return error;
}

LOOKBACK_INTERPOSE int sigaltstack(const stack_t* fresh, stack_t* old) noexcept {
  if (fresh == nullptr || this_thread.index == ThreadState::kNoIndex || is_confined() ||
      !is_own_process()) {
    return change_signal_stack(fresh, old);
  }
  ThreadEntry& entry = entry_of_this_thread();
  entry.is_sampleable.store(false);
  stop_sampling(entry);
  const int result = change_signal_stack(fresh, old);
  const ring::KeepErrno keep;
  if ((parts_on() & (bit_of(ring::Part::crash) | bit_of(ring::Part::samples))) != 0)
    provide_signal_stack();
  return result;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace lookback::profile
