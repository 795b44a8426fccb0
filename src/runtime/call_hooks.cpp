// The hooks of -finstrument-functions. A call is a span, and each thread keeps a stack of its open
// ones. No hook runs for a call that is left by longjmp, or with Clang by an exception: the next
// hook sees from the machine's stack that it is gone, and ends it.
#include "runtime/system.hpp"
#include "runtime/thread.hpp"
#include "runtime/traced_code.hpp"
#include "runtime/write.hpp"

namespace lookback::runtime {

// The first of a thread's is all zeros, and stands for no call.
struct OpenCall {
  std::uintptr_t stack;  // at its entry hook; 0 while it is pushed or popped
  std::uintptr_t address;
  std::uintptr_t return_address;
  std::uintptr_t hook_site;  // tells apart the functions that are inlined into one frame
  TracedFunction* function;
  std::uint32_t span;  // 0 if its entry was not recorded
};

namespace {

// What a hook knows.
struct HookCall {
  std::uintptr_t address;
  std::uintptr_t return_address;
  std::uintptr_t hook_site;
  std::uintptr_t stack;
};

constexpr std::ptrdiff_t kDeepestCall = Thread::kCallsSize / sizeof(OpenCall) - 1;

// The alternate signal stack, once a handler was seen on it above the thread's own.
struct StackRange {
  [[nodiscard]] bool holds(std::uintptr_t address) const noexcept { return address - start < size; }

  std::uintptr_t start;
  std::size_t size;
};
LOOKBACK_DETAIL_FIXED_OFFSET constinit thread_local StackRange signal_stack{};

void order_for_handlers() noexcept { std::atomic_signal_fence(std::memory_order_seq_cst); }

[[maybe_unused]] std::uintptr_t word_at(std::uintptr_t address) noexcept {
  return *reinterpret_cast<const volatile std::uintptr_t*>(address);
}

[[gnu::noinline]] void write_end_slowly(TracedFunction& function, std::uint32_t span) noexcept {
  const lookback_v1_part part = lookback_detail_scalar(span, sizeof span);
  write_from_hook(function.end, {&part, 1}, function.address + 1);
}

[[gnu::noinline]] bool write_begin_slowly(const OpenCall& call, std::uint32_t span,
                                          std::uint32_t depth) noexcept {
  const lookback_v1_part parts[] = {lookback_detail_scalar(span, sizeof span),
                                    lookback_detail_scalar(depth, sizeof depth)};
  return write_from_hook(call.function->begin, parts, call.hook_site);
}

// lookback_detail_open() and its close, for the default channel. There the cursor is known before
// the function's switch is read, which is at the end of a long chain of loads.
template <class Values>
[[gnu::always_inline]] inline bool write_inline(const Site& site, const Values& values) noexcept {
  const settings::Switch state{lookback_detail_switch(&site)};
  lookback_v1_cursor* const cursor = sites_thread().cursors + 1;
  if (state.cursor() != 1 ||
      __atomic_load_n(&cursor->state, __ATOMIC_RELAXED) != LOOKBACK_DETAIL_OPEN) [[unlikely]] {
    return false;
  }
  lookback_detail_set_state(cursor, LOOKBACK_DETAIL_CLOSED);
  const lookback_detail_record record{
      cursor, cursor->commit + (1ULL << 32) + LOOKBACK_DETAIL_HEADER_SIZE + sizeof values,
      cursor->data + static_cast<std::uint32_t>(cursor->commit), cursor->published};
  const std::uint64_t elapsed = lookback_detail_ticks() - cursor->base_ticks;
  if (elapsed >= cursor->window || static_cast<std::uint32_t>(record.commit) > cursor->limit)
      [[unlikely]] {
    lookback_detail_set_state(cursor, LOOKBACK_DETAIL_OPEN);
    return false;
  }
  auto* const out = reinterpret_cast<std::byte*>(record.out);
  ring::store(ring::store(ring::store(out, state.type()), static_cast<std::uint32_t>(elapsed)),
              values);
  lookback_detail_close(&record);
  return true;
}

[[gnu::always_inline]] inline void end_call(OpenCall* top) noexcept {
  top->stack = 0;
  order_for_handlers();
  if (const std::uint32_t span = std::exchange(top->span, 0); span != 0) {
    if (!write_inline(top->function->end, span)) write_end_slowly(*top->function, span);
  }
  order_for_handlers();
  this_thread().top_call = top - 1;
}

[[gnu::always_inline]] inline void begin_call(OpenCall* top, TracedFunction& function,
                                              const HookCall& hook) noexcept {
  OpenCall& call = top[1];
  this_thread().top_call = &call;
  order_for_handlers();
  call.address = hook.address;
  call.return_address = hook.return_address;
  call.hook_site = hook.hook_site;
  call.function = &function;
  order_for_handlers();
  call.stack = hook.stack;
  if (lookback_detail_switch(&function.begin) == LOOKBACK_DETAIL_OFF) return;
  const std::uint32_t span = lookback_detail_next_span();
  const auto depth = static_cast<std::uint32_t>(&call - this_thread().calls);
  if (write_inline(function.begin, std::uint64_t{depth} << 32 | span) ||
      write_begin_slowly(call, span, depth)) {
    call.span = span;
  }
}

// The usual case: the call instruction has put the return address just below the caller's frame.
[[gnu::always_inline]] inline bool is_called_straight_from(const OpenCall& top,
                                                           const HookCall& hook) noexcept {
  constexpr std::uintptr_t kSurelyMapped = 4096;
  if (top.stack == 0) return true;
  if (top.stack - hook.stack - 1 >= kSurelyMapped) return false;
#if defined(__x86_64__)
  return word_at(top.stack - sizeof top.stack) == hook.return_address;
#else
  return true;
#endif
}

// A function that is inlined has the frame and the return address of its host.
bool is_inlined_into(const OpenCall* top, const HookCall& hook) noexcept {
  if (top->return_address != hook.return_address) return false;
  // The same place can't be entered twice in one frame.
  for (const OpenCall* call = top; call->stack == hook.stack; --call) {
    if (call->hook_site == hook.hook_site) return false;
  }
  return true;
}

// Whether the new function's frame, up to its return address, lies below that of `top`.
bool is_below(const OpenCall& top, const HookCall& hook) noexcept {
#if defined(__x86_64__)
  for (std::uintptr_t at = hook.stack; at < top.stack; at += sizeof at) {
    if (word_at(at) == hook.return_address) return true;
  }
  return false;
#else
  return hook.stack < top.stack;
#endif
}

bool has_entered_signal_stack(const OpenCall& top, const HookCall& hook) noexcept {
  const ring::KeepErrno keep;
  stack_t now{};
  if (syscall(SYS_sigaltstack, nullptr, &now) != 0 || (now.ss_flags & SS_ONSTACK) == 0)
    return false;
  signal_stack = {reinterpret_cast<std::uintptr_t>(now.ss_sp), now.ss_size};
  return signal_stack.holds(hook.stack) && !signal_stack.holds(top.stack);
}

bool is_abandoned(const OpenCall* top, const HookCall& hook) noexcept {
  if (top->stack == 0) return false;
  if (signal_stack.holds(top->stack) && !signal_stack.holds(hook.stack)) return true;
  return !is_inlined_into(top, hook) && !is_below(*top, hook) &&
         !has_entered_signal_stack(*top, hook);
}

bool provide_calls() noexcept {
  const ring::KeepErrno keep;
  const SignalsBlocked blocked;
  if (this_thread().calls != nullptr) return true;
  // Not mmap(), which the program may have replaced with one that comes back here.
  const long start = syscall(SYS_mmap, nullptr, Thread::kCallsSize, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == -1) return false;
  syscall(SYS_madvise, start, Thread::kCallsSize, MADV_NOHUGEPAGE);
  this_thread().top_call = this_thread().calls = reinterpret_cast<OpenCall*>(start);
  // Last, since an unoptimised library may share instrumented inline functions with the program.
  watch_thread();
  return true;
}

[[gnu::noinline]] void enter_slowly(std::uintptr_t address, std::uintptr_t return_address,
                                    std::uintptr_t hook_site, std::uintptr_t stack) noexcept {
  const HookCall hook{address, return_address, hook_site, stack};
  TracedFunction* const function = traced_function_at(hook.address);
  if (function == nullptr) return;
  if (this_thread().top_call == nullptr && !provide_calls()) {
    return count_loss(ring::Cause::no_memory);
  }
  while (is_abandoned(this_thread().top_call, hook)) end_call(this_thread().top_call);
  if (this_thread().top_call - this_thread().calls < kDeepestCall) {
    begin_call(this_thread().top_call, *function, hook);
  } else if (lookback_detail_switch(&function->begin) != LOOKBACK_DETAIL_OFF) {
    count_loss(ring::Cause::too_deep);
  }
}

// Whether the stack says that it is `call` that returns, and not a deeper one of the same function.
[[gnu::always_inline]] inline bool is_returning(const OpenCall* call,
                                                const HookCall& hook) noexcept {
  // A function that jumps to its exit hook has already given up its frame.
  const OpenCall* const owner = hook.hook_site == hook.return_address ? call - 1 : call;
  return call->address == hook.address && call->stack != 0 && owner->stack - 1 >= hook.stack - 1;
}

[[gnu::noinline]] void exit_slowly(std::uintptr_t address, std::uintptr_t return_address,
                                   std::uintptr_t hook_site, std::uintptr_t stack) noexcept {
  const HookCall hook{address, return_address, hook_site, stack};
  OpenCall* const top = this_thread().top_call;
  if (top == nullptr) return;
  const std::uintptr_t frame = hook.stack - (hook.hook_site == hook.return_address ? 1 : 0);
  if (top - this_thread().calls == kDeepestCall && frame < top->stack) return;
  const OpenCall* found = nullptr;
  for (const OpenCall* call = top; call != this_thread().calls; --call) {
    const bool is_exact = is_returning(call, hook);
    if (is_exact || (found == nullptr && call->address == hook.address)) found = call;
    if (is_exact) break;
  }
  while (found != nullptr && this_thread().top_call >= found) end_call(this_thread().top_call);
  // No destructor will come for the stack of a thread that has ended or is not watched.
  if (!this_thread().is_watched && this_thread().top_call == this_thread().calls) release_calls();
}

[[gnu::always_inline]] inline void enter(const HookCall& hook) noexcept {
  OpenCall* const top = this_thread().top_call;
  TracedFunction* const function = bucket_of_function(hook.address).load(std::memory_order_acquire);
  if (top != nullptr && function != nullptr && function->address == hook.address &&
      function->unloadable == nullptr && top != this_thread().calls + kDeepestCall &&
      is_called_straight_from(*top, hook)) [[likely]] {
    return begin_call(top, *function, hook);
  }
  enter_slowly(hook.address, hook.return_address, hook.hook_site, hook.stack);
}

[[gnu::always_inline]] inline void leave(const HookCall& hook) noexcept {
  OpenCall* const top = this_thread().top_call;
  if (top != nullptr && top != this_thread().calls + kDeepestCall && this_thread().is_watched &&
      is_returning(top, hook)) [[likely]] {
    return end_call(top);
  }
  exit_slowly(hook.address, hook.return_address, hook.hook_site, hook.stack);
}

std::uintptr_t number_of(const void* pointer) noexcept {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

}  // namespace
}  // namespace lookback::runtime

// The stack pointer of the hook's caller.
#ifdef __clang__
#define LOOKBACK_CALLERS_STACK (number_of(__builtin_frame_address(0)) + 16)
#else
#define LOOKBACK_CALLERS_STACK number_of(__builtin_dwarf_cfa())
#endif

// NOLINTBEGIN(readability-identifier-naming): the compiler's names
extern "C" [[gnu::visibility("default")]] void __cyg_profile_func_enter(void* function,
                                                                        void* caller) noexcept {
  using namespace lookback::runtime;
  enter({number_of(function), number_of(caller), number_of(__builtin_return_address(0)),
         LOOKBACK_CALLERS_STACK});
}

extern "C" [[gnu::visibility("default")]] void __cyg_profile_func_exit(void* function,
                                                                       void* caller) noexcept {
  using namespace lookback::runtime;
  leave({number_of(function), number_of(caller), number_of(__builtin_return_address(0)),
         LOOKBACK_CALLERS_STACK});
}
// NOLINTEND(readability-identifier-naming)
