// Scenarios in which the program gives up rights, or has few.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "scenario.hpp"
#include "tick.hpp"

namespace scenario {
namespace {

// For this thread and those that it starts.
void allow_only(const std::vector<unsigned>& calls, unsigned otherwise) {
  std::vector<sock_filter> code{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr))};
  for (const unsigned call : calls) {
    code.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
    code.push_back(BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW));
  }
  code.push_back(BPF_STMT(BPF_RET | BPF_K, otherwise));
  const sock_fprog program{static_cast<unsigned short>(code.size()), code.data()};
  REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

void record_a_mixture(std::uint64_t count) {
  for (std::uint64_t n = 0; n < count; ++n) {
    RECORD_TICK(0U, n);
    LOOKBACK_SPAN("span");
    LOOKBACK_CONTEXT("n", n);
    LOOKBACK_PRINTF(info, "%d", 1);
  }
}

// chroot|setuid COUNT. Four records for each count.
SCENARIO(confined) {
  REQUIRE(lookback::start() == 0);
  const std::string_view way = argument(0);
  if (way == "chroot") REQUIRE(chroot(".") == 0 && chdir("/") == 0);
  if (way == "setuid") REQUIRE(setgid(65534) == 0 && setuid(65534) == 0);
  std::thread(record_a_mixture, number(1)).join();
}

// The child can't reach the recorder's files.
SCENARIO(forks_when_confined) {
  LOOKBACK_EVENT("parent");
  REQUIRE(chroot(".") == 0);
  const pid_t child = fork();
  if (child == 0) {
    LOOKBACK_EVENT("child");
    return;
  }
  wait_for_success(child);
}

// listed|refusing COUNT. The filter is on a thread that has not yet recorded.
SCENARIO(filtered) {
  REQUIRE(lookback::start() == 0);
  std::thread([] {
    if (std::string_view(argument(0)) == "listed") {
      // The list in docs/recording.md, and the way out.
      allow_only({SYS_gettid, SYS_getpid, SYS_prctl, SYS_madvise, SYS_futex, SYS_mmap, SYS_munmap,
                  SYS_mremap, SYS_clock_gettime, SYS_getcpu, SYS_tgkill, SYS_sigaltstack,
                  SYS_openat, SYS_unlinkat, SYS_close, SYS_exit_group},
                 SECCOMP_RET_KILL_PROCESS);
    } else {
      allow_only({SYS_mmap, SYS_clock_gettime, SYS_exit_group}, SECCOMP_RET_ERRNO | EPERM);
    }
    record_a_mixture(number(1));
    std::exit(0);
  }).join();
}

// The second run laps the ring many times.
SCENARIO(steady_state) {
  record_a_mixture(20'000);
  // Where the kernel's clock source has no fast path, reading the time is a system call.
  allow_only({SYS_clock_gettime, SYS_exit_group}, SECCOMP_RET_KILL_PROCESS);
  record_a_mixture(200'000);
  _exit(0);
}

std::uint64_t address_space_in_use() {
  unsigned long pages = 0;
  std::FILE* const file = std::fopen("/proc/self/statm", "r");
  REQUIRE(file != nullptr && std::fscanf(file, "%lu", &pages) == 1);
  std::fclose(file);
  return pages * static_cast<unsigned>(getpagesize());
}

// as|fsize|nofile AMOUNT PATH. Saves a snapshot once the limit is lifted, and says the results of
// start() and snapshot().
SCENARIO(limited) {
  const std::string_view which = argument(0);
  const auto resource = which == "as" ? RLIMIT_AS : which == "fsize" ? RLIMIT_FSIZE : RLIMIT_NOFILE;
  rlimit usual{};
  getrlimit(resource, &usual);
  const rlimit low{number(1) + (which == "as" ? address_space_in_use() : 0), usual.rlim_max};
  REQUIRE(setrlimit(resource, &low) == 0);
  const int started = lookback::start();
  record_a_mixture(1000);
  lookback::snapshot(argument(2));
  REQUIRE(setrlimit(resource, &usual) == 0);
  say(std::to_string(started) + " " + std::to_string(lookback::snapshot(argument(2))));
}

// DIR. Says whether it runs with another's rights.
SCENARIO(privileged) {
  say(std::to_string(getauxval(AT_SECURE)));
  lookback::start({.dir = argument(0), .keep = lookback::Keep::always});
  LOOKBACK_EVENT("privileged");
}

}  // namespace
}  // namespace scenario
