#include "sources/perf/exec_stop.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/error.hpp"

namespace lookback::sources {

ExecStop::ExecStop(int pid) : pid_(pid) {
  if (::ptrace(PTRACE_SEIZE, pid, nullptr, long{PTRACE_O_TRACEEXEC}) != 0) {
    base::fail("cannot stop the command at its start with ptrace, to find the variable");
  }
}

ExecStop::~ExecStop() { ::ptrace(PTRACE_DETACH, pid_, nullptr, nullptr); }

bool ExecStop::wait() const {
  siginfo_t info{};
  while (::waitid(P_PID, static_cast<id_t>(pid_), &info, WEXITED | WSTOPPED | WNOWAIT) != 0) {
    if (errno != EINTR) return false;
  }
  return info.si_code == CLD_TRAPPED;
}

}  // namespace lookback::sources
