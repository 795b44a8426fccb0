// Runs a command with less than the test has.
// usage: confine no-perf|nobody|little-memory COMMAND...
#include <grp.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <string_view>

#include "spin.hpp"

namespace {

// As a container's default profile does.
void deny_perf_events() {
  sock_filter steps[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                         BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                         BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program{4, steps};
  require(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

}  // namespace

int main(int /*count*/, char** words) {
  constexpr uid_t kNobody = 65534;
  const std::string_view what = words[1];
  if (what == "no-perf") deny_perf_events();
  if (const rlimit limit{64 << 10, 64 << 10}; what == "little-memory") {
    require(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  }
  if (what != "no-perf" && geteuid() == 0) {
    require(setgroups(0, nullptr) == 0 && setgid(kNobody) == 0 && setuid(kNobody) == 0);
  }
  require(execv(words[2], words + 2) == 0);
}
