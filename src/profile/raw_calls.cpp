// The wrappers of syscall() and prctl(). std::future, std::atomic::wait and Rust's locks wait for a
// futex through the first, and seccomp filters are installed through either.
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <array>
#include <cstdarg>

#include "preload/next.hpp"
#include "profile/sampler.hpp"
#include "profile/seccomp.hpp"
#include "profile/waits.hpp"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
namespace lookback::profile {
namespace {

using Arguments = std::array<long, 6>;

[[gnu::always_inline]] inline long pass_on(long number, const Arguments& all) {
  static constinit preload::Next<long(long, ...)> next
      [[gnu::section("lookback_next"), gnu::used]] ("syscall");
  return next(number, all[0], all[1], all[2], all[3], all[4], all[5]);
}

[[gnu::noinline]] long call_futex(const Arguments& all) {
  const auto* const word = reinterpret_cast<const void*>(all[0]);
  switch (all[1] & FUTEX_CMD_MASK & UINT32_MAX) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET:
    case FUTEX_LOCK_PI:
      return wait_to_be_woken(
          ring::call_named("futex"), word, [&] { return pass_on(SYS_futex, all); }, kSetsErrno);
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
    case FUTEX_UNLOCK_PI:
      note_wake(word);
      [[fallthrough]];
    default:
      return pass_on(SYS_futex, all);
  }
}

[[gnu::noinline]] long wait_in_raw(ring::Call call, Target target, long number,
                                   const Arguments& all) {
  return wait_in(call, target, [&] { return pass_on(number, all); });
}

void before_prctl(const Arguments& all) {
  if (static_cast<int>(all[0]) != PR_SET_SECCOMP) return;
  if (all[1] == SECCOMP_MODE_STRICT) before_seccomp(nullptr);
  if (all[1] == SECCOMP_MODE_FILTER && all[2] != 0) before_seccomp(reinterpret_cast<void*>(all[2]));
}

void after_prctl(const Arguments& all, long result) {
  if (static_cast<int>(all[0]) == PR_SET_NAME && result == 0 && !is_confined() && is_own_process())
    note_name(this_thread.tid, reinterpret_cast<const char*>(all[1]));
}

// With flags, strict mode fails, which is how libseccomp finds out whether the call exists.
void before_seccomp_call(const Arguments& all) {
  const auto operation = static_cast<unsigned>(all[0]);
  if (operation == SECCOMP_SET_MODE_STRICT && static_cast<unsigned>(all[1]) == 0)
    before_seccomp(nullptr);
  if (operation == SECCOMP_SET_MODE_FILTER && all[2] != 0)
    before_seccomp(reinterpret_cast<void*>(all[2]));
}

// Some programs reset every signal this way before exec, and the next sample would kill them.
void before_raw_sigaction(const Arguments& all) {
  if (static_cast<int>(all[0]) != kSampleSignal || all[1] == 0 || !is_own_process()) return;
  switch_off(ring::Part::samples, ring::Obstacle::signal_taken);
  set_sample_rate(0);
}

}  // namespace

// As in libc, it takes six arguments whether or not the caller has passed them.
LOOKBACK_INTERPOSE long syscall(long number, ...) noexcept {
  using ring::call_named;
  va_list rest;
  va_start(rest, number);
  Arguments all;
  for (long& argument : all) argument = va_arg(rest, long);
  va_end(rest);
  const Target first = Target::descriptor(static_cast<int>(all[0]));
  switch (number) {
    case SYS_futex:
      return call_futex(all);
    case SYS_read:
      return wait_in_raw(call_named("read"), first, number, all);
    case SYS_write:
      return wait_in_raw(call_named("write"), first, number, all);
    case SYS_fsync:
      return wait_in_raw(call_named("fsync"), first, number, all);
    case SYS_io_uring_enter:
      return wait_in_raw(call_named("io_uring_enter"), Target::none(), number, all);
    case SYS_io_getevents:
      return wait_in_raw(call_named("io_getevents"), Target::none(), number, all);
    case SYS_prctl:
      before_prctl(all);
      break;
    case SYS_seccomp:
      before_seccomp_call(all);
      break;
    case SYS_rt_sigaction:
      before_raw_sigaction(all);
      break;
    default:
      break;
  }
  const long result = pass_on(number, all);
  if (number == SYS_prctl) after_prctl(all, result);
  return result;
}

LOOKBACK_INTERPOSE int prctl(int option, ...) noexcept {
  va_list rest;
  va_start(rest, option);
  Arguments all{option};
  for (std::size_t at = 1; at < 5; ++at) all[at] = va_arg(rest, long);
  va_end(rest);
  before_prctl(all);
  const int result = LOOKBACK_NEXT(prctl)(option, all[1], all[2], all[3], all[4]);
  after_prctl(all, result);
  return result;
}

}  // namespace lookback::profile
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
