#include "profile/seccomp.hpp"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>

#include <optional>

#include "profile/death.hpp"
#include "profile/library.hpp"
#include "profile/sampler.hpp"
#include "profile/unwinder.hpp"

namespace lookback::profile {
namespace {

#if defined(__x86_64__)
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_X86_64;
#else
constexpr std::uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
#endif

bool is_taken(const sock_filter& jump, std::uint32_t value) noexcept {
  const int test = BPF_OP(jump.code);
  if (test == BPF_JEQ) return value == jump.k;
  if (test == BPF_JGT) return value > jump.k;
  return test == BPF_JGE ? value >= jump.k : (value & jump.k) != 0;
}

// The arguments of the library's calls vary, so where the filter looks at one, every way onwards is
// tried. A filter only jumps forwards, and `budget` ends one that has too many ways.
bool is_harmless_from(std::span<const sock_filter> filter, std::size_t at, std::uint32_t call,
                      std::optional<std::uint32_t> value, int& budget) noexcept {
  for (; at < filter.size() && --budget > 0; ++at) {
    const sock_filter step = filter[at];
    if (step.code == (BPF_RET | BPF_K)) {
      const std::uint32_t action = step.k & SECCOMP_RET_ACTION_FULL;
      return action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG ||
             action == SECCOMP_RET_ERRNO;
    }
    if (step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k <= offsetof(seccomp_data, arch)) {
      value = step.k == offsetof(seccomp_data, nr) ? call : kArchitecture;
    } else if (step.code == (BPF_JMP | BPF_JA)) {
      at += step.k;
    } else if (BPF_CLASS(step.code) == BPF_RET) {
      return false;
    } else if (BPF_CLASS(step.code) != BPF_JMP) {
      value.reset();
    } else if (!value || BPF_SRC(step.code) != BPF_K) {
      if (!is_harmless_from(filter, at + 1 + step.jt, call, value, budget)) return false;
      at += step.jf;
    } else {
      at += is_taken(step, *value) ? step.jt : step.jf;
    }
  }
  return false;
}

bool allows(std::span<const sock_filter> filter, std::initializer_list<long> calls) noexcept {
  return std::ranges::all_of(calls, [filter](long call) {
    int budget = 2 * BPF_MAXINSNS;
    return is_harmless_from(filter, 0, static_cast<std::uint32_t>(call), std::nullopt, budget);
  });
}

}  // namespace

void before_seccomp(const void* program) noexcept {
  const ring::KeepErrno keep;
  if (is_confined() || !is_own_process()) return;
  std::span<const sock_filter> filter;
  // Where no address can be checked the filter stays empty, and so allows nothing.
  if (program != nullptr && Readable().covers(reinterpret_cast<std::uintptr_t>(&filter), 1)) {
    // Programs pass a bad address in order to find out whether the kernel has seccomp.
    Readable memory;
    if (!memory.covers(reinterpret_cast<std::uintptr_t>(program), sizeof(sock_fprog))) return;
    const auto& given = *static_cast<const sock_fprog*>(program);
    filter = {given.filter, given.len};
    if (!memory.covers(reinterpret_cast<std::uintptr_t>(filter.data()), filter.size_bytes()))
      return;
  }
  // These make a buffer in a child, back its memory, start and end a thread, and remove the buffer.
  const bool can_record =
      allows(filter, {SYS_madvise,     SYS_mmap,         SYS_munmap,         SYS_mremap,
                      SYS_futex,       SYS_getpid,       SYS_gettid,         SYS_geteuid,
                      SYS_prctl,       SYS_tgkill,       SYS_openat,         SYS_close,
                      SYS_pread64,     SYS_fcntl,        SYS_fchmod,         SYS_ftruncate,
                      SYS_newfstatat,  SYS_fstat,        SYS_mkdirat,        SYS_unlinkat,
                      SYS_getdents64,  SYS_readlinkat,   SYS_uname,          SYS_prlimit64,
                      SYS_sigaltstack, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,
                      SYS_lseek,       SYS_getcwd,       SYS_fallocate});
  const auto needs = [&](ring::Part part, std::initializer_list<long> calls) {
    const bool is_allowed = can_record && allows(filter, calls);
    if (!is_allowed) switch_off(part, ring::Obstacle::seccomp);
    return is_allowed;
  };
  needs(ring::Part::outliers, {});
  needs(ring::Part::usage, {SYS_getrusage, SYS_clock_gettime});
  needs(ring::Part::waits, {SYS_getpeername, SYS_getsockname, SYS_getsockopt});
  if (!needs(ring::Part::crash, {SYS_rt_tgsigqueueinfo, SYS_rt_sigpending}))
    remove_crash_handlers();
  if (!needs(ring::Part::samples, {SYS_timer_create, SYS_timer_settime, SYS_timer_delete}))
    set_sample_rate(0);
  if (!can_record) confine();
}

}  // namespace lookback::profile
