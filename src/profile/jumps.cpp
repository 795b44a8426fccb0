// The wrappers of longjmp. A signal handler that jumps out of a blocking call ends that wait.
#include <csetjmp>

#include "preload/next.hpp"
#include "profile/library.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
namespace lookback::profile {

namespace {

void leave_wait() noexcept {
  if (this_thread.is_attached())
    this_thread.slot->since.store(ring::ThreadSlot::kNotWaiting, std::memory_order_relaxed);
}

}  // namespace

LOOKBACK_INTERPOSE void longjmp(jmp_buf to, int value) noexcept {
  leave_wait();
  LOOKBACK_NEXT(longjmp)(to, value);
  __builtin_unreachable();
}

LOOKBACK_INTERPOSE void siglongjmp(sigjmp_buf to, int value) noexcept {
  leave_wait();
  LOOKBACK_NEXT(siglongjmp)(to, value);
  __builtin_unreachable();
}

LOOKBACK_INTERPOSE void __longjmp_chk(jmp_buf to, int value) noexcept {
  leave_wait();
  LOOKBACK_NEXT(__longjmp_chk)(to, value);
  __builtin_unreachable();
}

}  // namespace lookback::profile
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
