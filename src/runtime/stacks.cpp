#include "runtime/stacks.hpp"

#include <pthread.h>
#include <sys/auxv.h>

#include "runtime/system.hpp"
#include "runtime/thread.hpp"

// NOLINTBEGIN(readability-identifier-naming): AddressSanitizer's names
extern "C" {
[[gnu::weak, gnu::visibility("default")]] void* __asan_get_current_fake_stack();
[[gnu::weak, gnu::visibility("default")]] void* __asan_addr_is_in_fake_stack(void*, void*, void**,
                                                                             void**);
}
// NOLINTEND(readability-identifier-naming)

namespace lookback::runtime {
namespace {

// The kernel maps nothing else this near to the top of the initial stack.
constexpr std::uintptr_t kDeepestStack = 128 * ring::kMiB;
// What is taken for a thread's stack where its end can't be found. glibc gives at least 2 MiB
// unless it is asked for less.
constexpr std::uintptr_t kAssumedStack = ring::kMiB;
// MADV_POPULATE_READ, of Linux 5.14.
constexpr int kPopulateRead = 22;

std::atomic<std::uintptr_t> initial_thread;

std::uintptr_t self() noexcept { return std::bit_cast<std::uintptr_t>(pthread_self()); }

bool is_on_initial_stack(std::uintptr_t address) noexcept {
  return getauxval(AT_RANDOM) - address < kDeepestStack;
}

// In a child that another thread has forked, that thread has the process's id but its own stack.
bool is_initial_thread() noexcept {
  const std::uintptr_t known = initial_thread.load(std::memory_order_relaxed);
  return known != 0 ? known == self() : syscall(SYS_gettid) == getpid();
}

void find_stack_top(ThreadStack& stack) noexcept {
  const ring::KeepErrno keep;
  if (is_initial_thread()) {
    const std::uintptr_t top = getauxval(AT_RANDOM);
    stack = {top, top - kDeepestStack, true};
    return;
  }
  // glibc and musl put a thread's descriptor above its stack.
  const std::uintptr_t page = self() / ring::page_size() * ring::page_size();
  const bool can_probe = is_readable(page, page + 1);
  stack = {self(), can_probe ? page : page - std::min(page, kAssumedStack), !can_probe};
}

// A thread's stack ends at a guard page. pthread_getattr_np would say where, but calls malloc.
void find_stack_down_to(ThreadStack& stack, std::uintptr_t address) noexcept {
  const ring::KeepErrno keep;
  const std::uintptr_t page = ring::page_size();
  for (std::uintptr_t step = 16 * page; !stack.has_end && address < stack.bottom;) {
    const std::uintptr_t next =
        std::max(address / page * page, stack.bottom - std::min(stack.bottom, step));
    if (is_readable(next, stack.bottom)) {
      stack.bottom = next;
    } else if (step > page) {
      step = page;
    } else {
      stack.has_end = true;
    }
  }
}

}  // namespace

bool is_readable(std::uintptr_t start, std::uintptr_t end) noexcept {
  return syscall(SYS_madvise, start, end - start, kPopulateRead) == 0;
}

std::uintptr_t top_of_threads_stack() noexcept { return this_thread().stack.top; }

void note_initial_stack() noexcept {
  if (is_on_initial_stack(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0))))
    initial_thread.store(self(), std::memory_order_relaxed);
}

bool is_on_threads_stack(std::uintptr_t address) noexcept {
  Thread& thread = this_thread();
  // A signal handler must not see it half changed, and so works on a copy of its own.
  const Raised measuring(thread.is_measuring_stack);
  ThreadStack copy{};
  ThreadStack& stack = measuring.was_raised() ? copy : thread.stack;
  if (stack.top == 0) find_stack_top(stack);
  if (stack.top - address >= kDeepestStack) return false;
  if (address < stack.bottom) find_stack_down_to(stack, address);
  return address >= stack.bottom;
}

bool is_stack_variable(std::uintptr_t variable, std::uintptr_t frame) noexcept {
  variable &= UINTPTR_MAX >> 8;  // the top byte may be a tag
  if (variable >= frame && (are_near(variable, frame) ||
                            (is_on_threads_stack(variable) && is_on_threads_stack(frame)))) {
    return true;
  }
  // AddressSanitizer moves variables away, in order to catch their use after the return.
  return __asan_addr_is_in_fake_stack != nullptr &&
         __asan_addr_is_in_fake_stack(__asan_get_current_fake_stack(),
                                      reinterpret_cast<void*>(variable), nullptr,
                                      nullptr) != nullptr;
}

bool is_on_signal_stack() noexcept {
  const ring::KeepErrno keep;
  stack_t current{};
  return sigaltstack(nullptr, &current) == 0 && (current.ss_flags & SS_ONSTACK) != 0;
}

}  // namespace lookback::runtime
